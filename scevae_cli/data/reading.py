"""The named variables of one or more sources, on one time axis: as a series or as a grid."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from scevae_cli.data import axis as time_axis
from scevae_cli.data import stacking
from scevae_cli.data.assemble import Assembler, Measured
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.groups import CALENDAR_GROUPS
from scevae_cli.data.names import count, fold, listing, matches, nearest, quote
from scevae_cli.data.series import MIN_STEPS, Array, Loaded, Mask, Series, Variable
from scevae_cli.data.source import ROW_ORDER, Allowance, Field, Source
from scevae_cli.data.space import Coordinate
from scevae_cli.data.times import with_clock_of
from scevae_cli.errors import UserError, require


@dataclass(frozen=True)
class Grid:
    """A series in every cell. Cell i lies at `np.unravel_index(i, shape)` along `dims`.

    The only coordinates without a dimension are CF grid mappings.
    """

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    coords: dict[str, Coordinate]  # the input's own, as `xarray.Dataset(coords=...)` takes them
    latitude: str | None  # keys of `coords`
    longitude: str | None
    inside: Mask  # (cell,) within dataset.region
    time: np.ndarray
    cause_variable: Variable
    effect_variable: Variable
    checksum: str
    notes: tuple[str, ...]
    read: Callable[[int], Series]
    label: str | None = None  # the key of `coords` that names the places
    # A place as if it were read alone: on its own period, with its own calendar and notes.
    alone: Callable[[int], Loaded] | None = None
    measured: Callable[[int], list[Measured]] | None = None  # a place's variables, as they came

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def name(self, index: int) -> str:
        """A place's station or file, or else its coordinates."""
        at = dict(zip(self.dims, np.unravel_index(index, self.shape), strict=True))

        def value(key: str) -> Any:
            dims, values, _ = self.coords[key]
            return values[tuple(at[dim] for dim in dims)]

        if self.label:
            return str(value(self.label))
        if self.latitude and self.longitude:
            north = float(value(self.latitude))
            east = (float(value(self.longitude)) + 180) % 360 - 180
            return f"{abs(north):g}°{'NS'[north < 0]} {abs(east):g}°{'EW'[east < 0]}"
        return ", ".join(f"{d} {value(d) if d in self.coords else at[d]}" for d in self.dims)

    def cells(self, indices: Iterable[int]) -> list[Series | str]:
        """Each cell's series, or the reason why it has none. Neighbours are read together."""
        results: list[Series | str] = []
        for index in indices:
            try:
                results.append(self.read(int(index)))
            except UserError as error:
                results.append(str(error).split(";")[0])
        return results


def locate(wanted: str, key: str, sources: Sequence[Source]) -> tuple[Source, str]:
    """The column behind NAME, FILE.NAME, FILE:NAME, or FILE where that holds one variable."""
    columns = [(source, name) for source in sources for name in source.names]
    found = [columns[i] for i in matches(wanted, [name for _, name in columns])]
    for source in [] if found else sources:
        for stem in (source.file, Path(source.file).stem):
            if fold(wanted) == fold(stem) and len(source.measured) == 1:
                found.append((source, source.measured[0]))
            elif fold(wanted[: len(stem) + 1]) in (fold(f"{stem}."), fold(f"{stem}:")):
                rest = wanted[len(stem) + 1 :]
                found += [(source, source.names[i]) for i in matches(rest, source.names)]
    files = listing(source.file for source in sources)
    if not found:
        hint = nearest(wanted, [name for _, name in columns])
        raise UserError(f"{key}: there is no {quote(wanted)} in {files}; {hint}")
    if len(found := list(dict.fromkeys(found))) > 1:
        several = len({source for source, _ in found}) > 1
        choices = (f"{Path(s.file).stem}.{name}" if several else name for s, name in found)
        remedy = " or ".join(map(quote, choices))
        raise UserError(f"{key}: {quote(wanted)} is ambiguous in {files}; write {remedy}")
    return found[0]


def _require_alike(field: Field, inside: Mask) -> None:
    usual, cells = field.mean("none"), np.flatnonzero(inside).tolist()
    require(
        not any((np.abs(field.cell(cell) - usual) > 1e-9).any() for cell in cells),
        f"{quote(field.variable.name)} holds categories that differ between the places, and "
        "have no mean; use dataset.space=pooled or stacked, or choose one place",
    )


class Reading:
    def __init__(
        self, sources: Sequence[Source], settings: Settings, columns: Sequence[str]
    ) -> None:
        self.sources, self.settings, self.columns = sources, settings, columns
        self.fields = self._fields()
        self.modelled = self.fields[: len(self.fields) - len(columns)]
        self.notes: list[str] = []
        self._align()

    def _fields(self) -> list[Field]:
        settings, sources = self.settings, self.sources

        def find(key: str, names: Iterable[str | None]) -> list[tuple[Source, str]]:
            return [locate(name, key, sources) for name in names if name is not None]

        named = [
            *find("dataset.cause", settings.causes[:1]),
            *find("dataset.effect", [settings.effect]),
            *find("dataset.cause", settings.causes[1:]),
            *find("dataset.proxies", settings.proxies),
            *find("dataset.controls", settings.controls),
        ]
        for item in named:
            require(
                named.count(item) == 1,
                f"{quote(item[1])} is named twice among the cause, effect, proxies and controls; "
                "give each column one role",
            )
        station = [settings.station] if settings.station != "file" else []
        shared = {"time": settings.time, "station": station, "select": settings.select}
        for key, names in shared.items():
            for name in filter(None, names or []):
                if not any(matches(name, source.names) for source in sources):
                    locate(name, f"dataset.{key}", sources)
                    raise UserError(f"dataset.{key}: write {quote(name)} without its file's name")
        marked = {
            key: find(f"dataset.{key}", getattr(settings, key)) for key in ("log", "categorical")
        }
        for key, items in marked.items():
            for item in items:
                require(
                    item in named,
                    f"dataset.{key} lists {quote(item[1])}, which is not the cause, the effect, "
                    "a proxy or a control; take it out",
                )
        fields = []
        for item in named:
            source, name = item
            twice = sum(name == other for _, other in named) > 1
            variable = Variable(
                f"{Path(source.file).stem}.{name}" if twice else name,
                kind="categorical" if item in marked["categorical"] else "continuous",
                log=item in marked["log"],
            )
            fields.append(source.field(name, variable))
        # These may have one of the roles above too. A column comes before the calendar's groups.
        has_column = any(matches(settings.by or "", source.names) for source in sources)
        by = None if settings.by in CALENDAR_GROUPS and not has_column else settings.by
        extra = {
            "dataset.offset": [settings.offset],
            "dataset.by": [by],
            "intervention.column": self.columns,
        }
        for key, wanted in extra.items():
            kind: Any = "categorical" if key == "dataset.by" else "continuous"
            fields += [s.field(name, Variable(name, kind=kind)) for s, name in find(key, wanted)]
        return fields

    def _align(self) -> None:
        """Take the effect's steps, as far as the cause's record overlaps them."""
        cause, effect = (field.times for field in self.fields[:2])
        fewest = stacking.FEWEST_STEPS if self.settings.space == "stacked" else MIN_STEPS
        advice = "; many short series need dataset.space=stacked" * bool(self.fields[1].space)
        require(
            len(effect) >= fewest,
            f"{effect.source} has only {count(len(effect), 'time')}; "
            f"at least {fewest} are needed{advice * (fewest == MIN_STEPS)}",
        )
        axis, own = time_axis.regular(effect, self.settings)
        positions = {effect: own}
        for times in dict.fromkeys(field.times for field in self.fields):
            if times is effect:
                continue
            for side in (times, effect):
                require(
                    not side.source.startswith(ROW_ORDER),
                    f"files are joined on time, and there is only the {side.source}; "
                    "name its time column in dataset.time",
                )
            positions[times], note = time_axis.join(times, axis, self.settings)
            self.notes.append(note)
            axis = replace(axis, times=with_clock_of(times, axis.times))
        overlap = positions[cause][positions[cause] >= 0]
        first, end = overlap[0], overlap[-1] + 1
        self.axis = axis.part(slice(first, end))
        self._positions = {
            key: np.where((steps >= first) & (steps < end), steps - first, -1)
            for key, steps in positions.items()
        }
        absent = len(self.axis.times) - int((self._positions[effect] >= 0).sum())
        self.notes += self.axis.notes(absent)

    def _placed(self, field: Field, values: Array) -> Measured:
        positions = self._positions[field.times]
        placed = np.full(len(self.axis.times), np.nan)
        placed[positions[positions >= 0]] = values[positions >= 0]
        return placed, field.variable

    def _all_notes(self) -> list[str]:
        return [note for source in self.sources for note in source.notes] + self.notes

    def loaded(self, checksum: str) -> Loaded:
        """One series. Where the data have places, it is their stack or their mean."""
        if self.settings.space == "stacked":
            grid = self.grid(checksum)
            assert grid.measured
            each = ((grid.name(i), grid.measured(i)) for i in np.flatnonzero(grid.inside).tolist())
            measured, places, notes = stacking.stack(each, self.axis, self.settings.calendar)
            assembler = Assembler(self.axis, self.settings, places)
            return self._assembled(assembler, measured, checksum, notes)
        spaces = dict.fromkeys(field.space for field in self.fields if field.space)
        require(
            spaces or self.settings.region is None,
            "dataset.region needs data on several latitudes or longitudes; leave it out",
        )
        for field in self.fields[: 1 + len(self.settings.causes)]:
            two_valued = field is self.fields[1] and self.settings.outcome == "binary"
            if field.space and (two_valued or field.variable.kind != "continuous"):
                _require_alike(field, field.space.inside(self.settings.region))
        measured = [self._placed(f, f.mean(self._allowance(f))) for f in self.fields]
        means = dict.fromkeys(space.describe_mean(self.settings.region) for space in spaces)
        counts = [int(space.inside(self.settings.region).sum()) for space in spaces]
        loaded = self._assembled(Assembler(self.axis, self.settings), measured, checksum, [*means])
        return replace(loaded, averaged=max(counts, default=1))

    def _allowance(self, field: Field) -> Allowance:
        """What is modelled in ratios differs between places by a factor."""
        settings = self.settings
        offset = 1 + len(settings.causes) + len(settings.proxies) + len(settings.controls)
        counted = settings.outcome == "count" and field is self.fields[1]
        if counted or field.variable.log or (settings.offset and field is self.fields[offset]):
            return "ratio"
        return "difference"

    def _assembled(
        self, assembler: Assembler, measured: list[Measured], checksum: str, how: list[str]
    ) -> Loaded:
        series, notes = assembler.series(measured[: len(self.modelled)])
        columns = {}
        for name, (values, variable) in zip(
            self.columns, measured[len(self.modelled) :], strict=True
        ):
            require(
                variable.levels in ((), series.cause_variable.levels),
                f"intervention.column: {quote(name)} holds text; give numbers in the cause's units",
            )
            columns[name] = values
        return Loaded(series, checksum, (*self._all_notes(), *how, *notes), columns=columns)

    def grid(self, checksum: str) -> Grid:
        cause, effect, *others = self.fields
        spaces = [field.space for field in (effect, cause, *others) if field.space]
        require(
            spaces,
            f"dataset.space={self.settings.space} needs a grid, a table with latitude and "
            "longitude columns or dataset.station, or a file for each place; these data are one "
            "series, so use dataset.space=mean, or dataset.station=file if each file is a place",
        )
        require(
            cause.variable.kind != "categorical" or self.settings.space == "stacked",
            f"dataset.space={self.settings.space} gives one effect, and the categories of "
            f"{quote(cause.variable.name)} make several; "
            "code one as 0/1, or use dataset.space=stacked",
        )
        space, inside = spaces[0], spaces[0].inside(self.settings.region)
        cells = {other: other.positions_of(space) for other in dict.fromkeys(spaces)}
        for field in self.fields:
            require(
                field.space is None or (cells[field.space][inside] >= 0).mean() > 0.5,
                f"{quote(field.variable.name)} lies on other cells than the variables before it; "
                "put them on one grid, or use dataset.space=mean",
            )
        shared = {i: self._placed(f, f.mean()) for i, f in enumerate(self.fields) if not f.space}

        def measure(field: Field, index: int) -> Measured:
            own = int(cells[field.space][index]) if field.space else 0
            values = field.cell(own) if own >= 0 else np.full(len(field.times), np.nan)
            return self._placed(field, values)

        def measured(index: int) -> list[Measured]:
            require(inside[index], "outside the region")
            return [shared.get(i) or measure(f, index) for i, f in enumerate(self.fields)]

        def alone(index: int) -> Loaded:
            whole = measured(index)
            own = np.flatnonzero(np.isfinite(whole[0][0]) | np.isfinite(whole[1][0]))
            steps = slice(own[0], own[-1] + 1) if len(own) else slice(None)
            assembler = Assembler(self.axis.part(steps), self.settings)
            series, notes = assembler.series([(data[steps], v) for data, v in whole])
            return Loaded(series, checksum, tuple(notes))

        assembler = Assembler(self.axis, self.settings)
        mappings = {key: c for other in cells for key, c in other.coords.items() if not c[0]}
        notes = [*self._all_notes(), _layout(dict(space.sizes))]
        if self.settings.region:
            notes.append(f"The region holds {count(inside.sum(), 'cell')}.")
        if shared:
            notes.append(f"Shared by all cells: {listing(v.name for _, v in shared.values())}.")
        return Grid(
            tuple(space.sizes),
            space.shape,
            mappings | space.coords,
            space.latitude,
            space.longitude,
            inside,
            self.axis.times.values,
            cause.variable,
            effect.variable,
            checksum,
            tuple(notes),
            lambda index: assembler.series(measured(index))[0],
            space.label,
            alone,
            measured,
        )


def _layout(sizes: dict[Any, int]) -> str:
    if len(sizes) == 1:
        [(dim, size)] = sizes.items()
        return f"Places: {size:,}, told apart by {dim!r}."
    return f"Cells: {' by '.join(f'{size:,} {dim}' for dim, size in sizes.items())}."
