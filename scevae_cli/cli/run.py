"""`scevae run`: Hydra's flags, and the choice between one run and a sweep."""

import argparse
from collections.abc import Sequence

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import OmegaConf

from scevae_cli.cli import compose
from scevae_cli.cli.hydra_private import Callbacks
from scevae_cli.cli.messages import refuse_arguments, report_failure
from scevae_cli.cli.quoting import quote_override
from scevae_cli.errors import require
from scevae_cli.runs.devices import device_for
from scevae_cli.runs.failure import Failure
from scevae_cli.settings import GROUPS, options


def _parser() -> argparse.ArgumentParser:
    """Hydra's flags. Its own parser cannot be built on Python 3.14."""
    parser = argparse.ArgumentParser(
        prog="scevae run",
        description="Run one experiment, or with -m one for each combination of the values.",
        add_help=False,
    )
    parser.error = refuse_arguments  # type: ignore[method-assign]
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="such as model=paper or seed=0,1,2")
    add("-h", "--help", action="store_true", help="show the options and their settings")
    add("--hydra-help", action="store_true", help="show Hydra's own groups")
    add("-m", "--multirun", action="store_true", help="sweep, on all cores")
    add("-r", "--run", action="store_true", help="run once (the default)")
    add("-c", "--cfg", choices=["job", "hydra", "all"], help="show the config and exit")
    add("--resolve", action="store_true", help="with --cfg, resolve interpolations")
    add("-p", "--package", help="with --cfg, show only this part")
    add(
        "-i",
        "--info",
        nargs="?",
        const="all",
        choices=["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"],
        help="show how Hydra composes the config",
    )
    add("-cd", "--config-dir", metavar="DIR", help="a folder with configs of your own")
    add("-cp", "--config-path", metavar="DIR", help="as -cd, but searched first")
    add("-cn", "--config-name", metavar="NAME", default="config", help="the top-level config")
    return parser


def run(arguments: Sequence[str]) -> int:
    parser = _parser()
    given = parser.parse_intermixed_args(arguments)
    overrides = [quote_override(override, given.multirun) for override in given.overrides]
    flags = [
        f"--{name.replace('_', '-')}={getattr(given, name)}"
        for name in ("config_path", "config_dir", "config_name")
        if getattr(given, name) != parser.get_default(name)
    ]

    loader = compose.config_loader(given.config_path, given.config_dir)
    if given.help or given.hydra_help or given.cfg or given.info:
        _show(parser, given, overrides)
        return 0
    master = compose.outline(loader, given.config_name, overrides)
    if given.multirun or compose.wants_sweep(master):
        from scevae_cli.cli.sweep import run_sweep

        return run_sweep(loader, master, flags)
    return _run_once(compose.plan_run(loader, master, flags))


@compose.one_line_errors()
def _show(parser: argparse.ArgumentParser, given: argparse.Namespace, overrides: list[str]) -> None:
    hydra = GlobalHydra.instance().hydra
    assert hydra is not None
    if given.hydra_help:
        hydra.hydra_help(given.config_name, parser, given)
        return
    if given.info:
        hydra.show_info(given.info, given.config_name, overrides)
        return
    # In this mode Hydra accepts swept values, and leaves them out.
    config = hydra.compose_config(given.config_name, overrides, RunMode.MULTIRUN)
    if given.help:
        print(parser.format_help())
        for group in (*GROUPS, "experiment"):
            print(f"{group}={'|'.join(options(group))}")
        print(
            "\nSettings (add an option, as in `scevae run model=paper --help`, to see its own):\n"
        )
    if given.resolve:
        HydraConfig.instance().set_config(config)
        OmegaConf.set_readonly(config.hydra, False)
        OmegaConf.resolve(config)
    keys = {"hydra": ["hydra"], "all": list(config)}.get(given.cfg) or config.keys() - {"hydra"}
    part = OmegaConf.masked_copy(config, [str(key) for key in keys])
    if given.package:
        part = OmegaConf.select(part, given.package)
        require(part is not None, f"--package {given.package} is not in the config")
    print(OmegaConf.to_yaml(part) if OmegaConf.is_config(part) else part)


def _run_once(plan: compose.Planned) -> int:
    from scevae_cli.cli.job import execute
    from scevae_cli.cli.launchers import worker_count
    from scevae_cli.runs.progress import Display

    job = plan.job
    if job.settings.by_place:
        plan = plan.on_cores(worker_count(plan.config.hydra.launcher))
    device_for(job.settings)  # refuse a missing GPU before the folder is made
    callbacks = Callbacks(plan.config)
    callbacks.on_run_start(config=plan.config, config_name=plan.config.hydra.job.config_name)
    with Display(f"Fitting model={job.settings.model.name}") as display:
        outcome = execute(plan, display.show)
    if isinstance(outcome, Failure):
        return report_failure(outcome)

    from scevae_cli.cli.reports import describe_run

    if not outcome:
        print("This run was already finished.")
    print(describe_run(job.folder))
    return 0
