"""`scevae inspect`: how a file is read, with no roles named and nothing fitted."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString

from scevae_cli.cli.compose import one_line_errors
from scevae_cli.cli.quoting import quote_override
from scevae_cli.data import axis, formats, glitches
from scevae_cli.data.date_columns import PARTS
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import listing, present
from scevae_cli.data.series import Variable
from scevae_cli.data.sheet import Wanted
from scevae_cli.data.source import Field, Source
from scevae_cli.data.time_search import could_be_time
from scevae_cli.errors import UserError, require
from scevae_cli.report.table import Table, printable
from scevae_cli.settings import option

_MOST_COLUMNS = 200
_ROLES = ("cause", "effect")
_HYDRA_WORDS = ("null", "true", "false", "inf", "nan")
_INTERPOLATION = re.compile(r"(\\*)\$\{")
_PLAIN_PATH = re.compile(r"[\w/.-]*[a-z]\w*", re.ASCII)
_UNNAMED = "\0"  # stands for a role that is not given; no column has this name


@dataclass(frozen=True)
class _Column:
    name: str  # as a setting takes it
    row: list[str]
    varies: bool = False  # whether it could be the cause or the effect


def inspect(file: str, overrides: Sequence[str]) -> None:
    given = _dataset_values(file, overrides)
    settings: Settings = option("dataset", "file", **dict.fromkeys(_ROLES, _UNNAMED) | given)
    named = formats.wanted(settings, ())
    variables = [name for name in named.variables if name != _UNNAMED]
    wanted = Wanted(variables, named.others, _MOST_COLUMNS + len(PARTS))
    files = formats.paths(settings)
    try:
        text, columns = _read_files(files, settings, wanted)
    except UserError:
        # The columns help to choose the setting that the error asks for.
        for header in dict.fromkeys([settings.header, "none"]):
            with suppress(UserError):
                plain = replace(settings, time=[], step=None, header=header)
                text = _read_files(files[:1], plain, wanted)[0]
                print(
                    f"It cannot be read as it is. With its rows in order:\n\n{text}\n", flush=True
                )
                break
        raise
    print(text, end="\n\n")
    if guessed := " and ".join(role for role in _ROLES if role not in given):
        print(f"Put in your own {guessed}: this command only takes the first columns of numbers.")
    print("To start from, with your own choice of controls and proxies:")
    print(f"  {_command(file, overrides, given, columns)}")


@one_line_errors()
def _dataset_values(file: str, overrides: Sequence[str]) -> dict[str, Any]:
    lines = [quote_override(line, False) for line in [f"dataset.path={file}", *overrides]]
    values: dict[str, Any] = {}
    for override in OverridesParser.create().parse_overrides(lines[os.path.isfile(file) :]):
        group, _, key = override.key_or_group.partition(".")
        require(
            not override.is_sweep_override(),
            f"{override.input_line} has several values; give one, or write a list as [a,b]",
        )
        if key and group == "dataset":
            values[key] = override.value()
        else:
            require(
                group in ("model", "intervention") or override.input_line == "dataset=file",
                f"{override.input_line} is not about reading; give settings as dataset.KEY=VALUE",
            )
    return {"path": file} | values


def _read_files(
    files: Sequence[Path], settings: Settings, wanted: Wanted
) -> tuple[str, list[_Column]]:
    with formats.open_files(files, settings, wanted) as sources:
        shown = [_read(source, sources, settings, wanted) for source in sources]
    return "\n\n".join(text for text, _ in shown), [c for _, columns in shown for c in columns]


def _read(
    source: Source, sources: Sequence[Source], settings: Settings, wanted: Wanted
) -> tuple[str, list[_Column]]:
    names = list(dict.fromkeys([*present(wanted.variables, source.measured), *source.measured]))
    columns, fields = [], []
    errors: list[UserError] = []
    for name in names[:_MOST_COLUMNS]:
        shared = sum(name in other.names for other in sources) > 1
        spelt = f"{Path(source.file).stem}.{name}" if shared else name
        kind: Any = "categorical" if present(settings.categorical, [name]) else "continuous"
        try:
            field = source.field(name, Variable(name, kind=kind))
            columns.append(_describe(spelt, field))
            fields.append(field)
        except UserError as error:
            if not fields and str(error) in map(str, errors):  # of the time, which all share
                raise
            errors.append(error)
            problem = str(error).split("; ")[0].removeprefix(f"{source.file}, ")
            columns.append(_Column(spelt, [name, "text", "", "", "", problem]))
    if errors and not fields:
        raise errors[0]
    notes = [note for note in source.notes if " has the categories " not in note]
    for times in dict.fromkeys(field.times for field in fields):
        steps, _ = axis.regular(times, settings)
        notes += steps.notes(len(steps.times) - len(times))
    notes += dict.fromkeys(f.space.describe_mean(settings.region) for f in fields if f.space)
    more = [f"And {len(names) - _MOST_COLUMNS:,} more."] * (len(names) > _MOST_COLUMNS)
    heading = ["column", "kind", "units", "range", "gaps", ""]
    table = Table("", heading, [column.row for column in columns], more)
    return "\n".join([*map(printable, notes), table.text()]), columns


def _describe(name: str, field: Field) -> _Column:
    data, variable = field.mean(), field.variable
    seen = data[np.isfinite(data)]
    kind, span, remark = str(variable.kind), "", ""
    if variable.levels:
        span = listing(variable.levels, 4)
    elif len(seen):
        kinds = {1: "constant", 2: "binary"}
        whole = "whole numbers" if not (seen % 1).any() else "numbers"
        kind = kinds.get(len(np.unique(seen)), whole if kind == "continuous" else kind)
        digits = 15 if whole == "whole numbers" else 6  # they may be dates, as 20240131
        span = f"{seen.min():.{digits}g} to {seen.max():.{digits}g}"
        [found] = glitches.screen([(data, variable)])
        remarks = []
        for word, marked in (("glitch", found.glitches), ("extreme", found.doubtful)):
            cells = [f"{data[at]:.10g} at {field.times.label(at)}" for at in marked.nonzero()[0]]
            remarks += [f"{word}: {listing(cells, 2)}"] * bool(cells)
        remark = "; ".join(remarks)
    else:
        kind = "empty"
    row = [variable.name, kind, variable.units, span, f"{len(data) - len(seen):,}", remark]
    measured = kind in ("numbers", "whole numbers") and not could_be_time(name, [])
    return _Column(name, row, measured and (np.diff(seen) != 1).any())  # no row numbers


def _text(value: str) -> str:
    """As Hydra must be given it, to take it for text and for nothing else."""
    if value.isidentifier() and value.isascii() and value.lower() not in _HYDRA_WORDS:
        return value
    return QuotedString(_INTERPOLATION.sub(r"\1\1\\${", value), Quote.double).with_quotes()


def _command(
    file: str, overrides: Sequence[str], given: dict[str, Any], columns: Sequence[_Column]
) -> str:
    taken = [str(given[role]) for role in _ROLES if role in given]
    free = iter(
        c.name for c in columns if c.varies and c.name.isprintable() and c.name not in taken
    )
    roles = [f"dataset.{r}={_text(next(free, r.upper()))}" for r in _ROLES if r not in given]
    plain = not os.path.isfile(file) or _PLAIN_PATH.fullmatch(file)
    path = f"dataset.path={file if plain else _text(file)}"
    rest = [line for line in overrides if line != "dataset=file"]
    return printable(shlex.join(["scevae", "run", "dataset=file", path, *roles, *rest]))
