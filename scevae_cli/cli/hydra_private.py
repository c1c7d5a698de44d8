"""All that is taken from Hydra's internals, which is why pyproject.toml caps its version.

Hydra has no public way to call its callbacks, or to apply overrides to a composed config. The
latter lets a sweep read its YAML files once, and not once for each job.
"""

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname

__all__ = ["Callbacks", "apply_overrides", "get_overrides_dirname"]

apply_overrides = ConfigLoaderImpl._apply_overrides_to_config
