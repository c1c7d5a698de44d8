import logging
import signal
import sys
from pathlib import Path
from subprocess import CompletedProcess

import pytest
from hypothesis import HealthCheck, settings

from scevae_cli.cli import main
from scevae_cli.runs.devices import use_one_thread

use_one_thread()  # as the command does, and before any test imports a numerical library

# On a busy machine, Hypothesis would fail a test for the time that an example takes.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")


@pytest.fixture(scope="session")
def command():
    """The installed `scevae`, for tests that need a process of its own."""
    return str(Path(sys.executable).with_name("scevae"))


@pytest.fixture
def scevae(tmp_path, monkeypatch, capfd):
    """Run the command in this process, which saves its imports, and in the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        root, on_terminate = logging.getLogger(), signal.getsignal(signal.SIGTERM)
        handlers, level = root.handlers[:], root.level
        try:
            status = main([str(argument) for argument in arguments])
        finally:
            signal.signal(signal.SIGTERM, on_terminate)
            for handler in set(root.handlers) - set(handlers):
                handler.close()
            root.handlers, root.level = handlers, level
        return CompletedProcess(arguments, status, *capfd.readouterr())

    return run


@pytest.fixture
def station():
    """A table in which w changes y by 0.5 a unit, and x shows their common driver."""
    import numpy as np
    import pandas as pd

    z, *noise = np.random.default_rng(0).standard_normal((4, 200))
    w = z + noise[0]
    return pd.DataFrame({"w": w, "y": 0.5 * w + z + 0.3 * noise[1], "x": z + 0.05 * noise[2]})
