"""Reads the subcommand and reports errors. Imports are deferred, so that help comes at once."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from scevae_cli.cli.messages import refuse_arguments, report_failure
from scevae_cli.runs.failure import Failure

_EXAMPLES = """\
examples:
  scevae inspect data.csv
  scevae run dataset=file dataset.path=data.csv dataset.cause=pm10 dataset.effect=death \\
      dataset.outcome=count 'dataset.controls=[temp,humidity]'
  scevae run -m model=structured,paper seed=0,1,2,3,4
  scevae run --help
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scevae",
        description="How much does one time series change another, under hidden confounding?",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    commands.add_parser("run", add_help=False, help="one experiment, or with -m a sweep")
    inspect = commands.add_parser(
        "inspect",
        help="how a file is read: its time axis, and each column's kind, units, range and gaps",
        usage="scevae inspect FILE [OVERRIDE ...]",
        description="An OVERRIDE is dataset.KEY=VALUE, as for scevae run. Nothing is fitted.",
    )
    inspect.add_argument("file", metavar="FILE", help="a file, a pattern or a list such as [a,b]")
    report = commands.add_parser("report", help="rebuild the report of a run or sweep from disk")
    report.add_argument("folder", metavar="DIR", type=Path)
    reproduce = commands.add_parser(
        "reproduce",
        help="the paper's tables and figures",
        usage="scevae reproduce [NAME ...] [--out DIR] [--quick] [OVERRIDE ...]",
        description="NAME is table1, table2, fig3, fig4, fig5 or fig6, all by default; or "
        "readings, which tests the main claim under each reading of the paper's text. "
        "The default includes table2, which downloads 327 MB once. "
        "An OVERRIDE is KEY=VALUE, as for scevae run.",
    )
    reproduce.add_argument("--out", metavar="DIR", help="default: outputs/reproduction[-quick]")
    reproduce.add_argument("--quick", action="store_true", help="in miniature, to try it out")
    clear = commands.add_parser("clear-cache", help="delete the stored fits")
    clear.add_argument("folder", metavar="DIR", nargs="?", help="cache.dir, if not the default")
    for each in (parser, *commands.choices.values()):
        each.error = refuse_arguments  # type: ignore[method-assign]
    return parser


def _dispatch(arguments: Sequence[str]) -> int:
    parser = _parser()
    known, rest = parser.parse_known_args(arguments)
    if rest and known.command not in ("run", "reproduce", "inspect"):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if known.version:
        from importlib.metadata import version

        print(f"scevae {version('scevae')}")
        return 0
    if known.command is None:
        parser.error("no command is given")

    from scevae_cli.runs.devices import collect_garbage_rarely, use_one_thread

    use_one_thread()
    collect_garbage_rarely()
    if known.command == "run":
        from scevae_cli.cli.run import run

        return run(rest)
    if known.command == "reproduce":
        preset = ["+experiment/size=quick"] if known.quick else []
        out = known.out or ("outputs/reproduction-quick" if known.quick else "outputs/reproduction")
        return _reproduce([*preset, *rest], Path(out).expanduser())
    if known.command == "inspect":
        from scevae_cli.cli.inspection import inspect

        for word in rest:
            if "=" not in word:
                parser.error(f"{word} is not KEY=VALUE; quote a pattern, or list files as [a,b]")
        inspect(known.file, rest)
        return 0
    if known.command == "report":
        return _report(known.folder.expanduser())
    return _clear_cache(known.folder)


def _report(folder: Path) -> int:
    from scevae_cli.runs.progress import Display

    with Display("Writing the report"):
        from scevae_cli.cli.reports import rebuild

        text = rebuild(folder)
    print(text)
    return 0


def _reproduce(words: list[str], out: Path) -> int:
    from scevae_cli.cli.run import run
    from scevae_cli.reproduce.command import reproduce

    names = [word for word in words if "=" not in word]
    overrides = [word for word in words if "=" in word]
    return reproduce(names, out, overrides, lambda sweep: run(["-m", *sweep]))


def _clear_cache(folder: str | None) -> int:
    from scevae_cli.runs.cache import clear
    from scevae_cli.settings import defaults

    folder = folder or defaults()["cache"]["dir"]
    print(f"Deleted {clear(folder)} stored fits from {folder}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as cleanly as on Ctrl-C
    try:
        return _dispatch(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        print("scevae: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        return report_failure(Failure.of(error))
