"""From variables on an even time axis to the `Series` that models see."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from scevae_cli.data import glitches, summary
from scevae_cli.data.axis import Axis
from scevae_cli.data.clocks import Clock, Clocks
from scevae_cli.data.cycles import calendar_terms, selection
from scevae_cli.data.file_settings import MAX_CAUSES, MAX_CONTROLS, Settings
from scevae_cli.data.groups import from_calendar, groups_of
from scevae_cli.data.names import count, listing, quote
from scevae_cli.data.series import MIN_STEPS, Array, Mask, Places, Series, Variable, interpolate
from scevae_cli.data.values import listed_numbers, with_levels
from scevae_cli.errors import UserError, require

Measured = tuple[Array, Variable]
_FEWEST_VALUES = 10  # of a proxy or control
_LARGEST = 1e100  # squares and their sums must stay finite


class Assembler:
    """Holds what all the series on one axis share."""

    def __init__(self, axis: Axis, settings: Settings, places: Places | None = None) -> None:
        self.axis, self.settings, self.places = axis, settings, places
        self.selected = self._by_step(selection(axis, settings))
        self._clocks = Clocks(axis)
        self._calendars: dict[tuple[int, Clock], tuple[Array, list[str]]] = {}

    def series(self, measured: Sequence[Measured]) -> tuple[Series, list[str]]:
        """From the first cause, the effect, the other causes, the proxies, the controls, and the
        offset and the groups' column if there are any, in that order."""
        notes: list[str] = []
        measured = self._screened([self._transformed(*item) for item in measured], notes)
        settings, rest = self.settings, iter(measured[2:])
        named = [measured[0], *islice(rest, len(settings.causes) - 1)]
        (cause, cause_variable), *further = self._causes(named)
        kept = self._informative(list(islice(rest, len(settings.proxies))), "proxy", notes)
        proxies = [_coded(*item) for item in kept]
        kept = self._informative(list(islice(rest, len(settings.controls))), "control", notes)
        controls = [column for item in kept for column in _indicators(*_coded(*item))] + further
        effect, effect_variable = self._outcome(*measured[1])
        effect, offset = self._rate(effect, *next(rest)) if settings.offset else (effect, None)
        for item in further:
            self._usable(*item, effect, effect_variable)
        used = self._usable(cause, cause_variable, effect, effect_variable)
        require(
            len(controls) <= min(MAX_CONTROLS, int(used.sum()) // 2),
            f"the controls make {len(controls)} columns, one for each category, which is too many "
            f"for {used.sum():,} steps (the limit is half the steps, or {MAX_CONTROLS}); use fewer",
        )
        clock = Clock()
        if "day" in settings.calendar and not self.places:
            clock = self._clocks.best([cause, effect])
        notes += clock.notes
        calendar, terms = self._calendar(int(used.sum()), clock)
        groups = None
        if settings.by:
            groups = groups_of(
                *next(rest, None) or from_calendar(self.axis, settings.by), cause, used
            )
            # Each group has a level of its own, and so have the steps without one.
            calendar = np.column_stack([calendar, groups.members])
            terms = terms + [f"level by {groups.by}"] * len(groups.names)
        # Within a few selected months or hours many calendar terms are all but alike.
        tolerances = np.r_[np.full(len(controls), 1e-10), np.full(len(terms), 1e-4), 1e-10]
        design = np.column_stack([self._stack(controls)[used], calendar[used], cause[used]])
        keep = _independent(design, tolerances)
        for column, (_, variable) in [
            *enumerate(further, len(controls) - len(further)),
            (-1, (cause, cause_variable)),
        ]:
            require(
                keep[column],
                f"the cause {quote(variable.name)} is fully determined by the "
                f"{'other causes, the ' * bool(further)}controls and the calendar, so its effect "
                "cannot be told from theirs; drop that control, or set dataset.calendar=none",
            )
        keep_controls, keep_terms = keep[: len(controls)], keep[len(controls) : -1]
        if redundant := [
            v.name for (_, v), k in zip(controls, keep_controls, strict=True) if not k
        ]:
            notes.append(
                f"Warning: dropped controls that add nothing to the others: {listing(redundant)}."
            )
        controls = [item for item, k in zip(controls, keep_controls, strict=True) if k]
        series = Series(
            time=np.arange(len(cause)) if self.places else self.axis.times.values,
            cause=cause,
            effect=effect,
            proxies=self._stack(proxies),
            controls=self._stack(controls),
            calendar=calendar if keep_terms.all() else calendar[:, keep_terms],
            selected=self.selected,
            cause_variable=cause_variable,
            effect_variable=effect_variable,
            proxy_variables=tuple(variable for _, variable in proxies),
            control_variables=tuple(variable for _, variable in controls),
            outcome=settings.outcome,
            offset=offset,
            groups=groups,
            further_causes=len(further),
            exogenous=settings.exogenous,
            seasons_differ={"trend", "year"} <= set(settings.calendar),
            places=self.places,
        )
        kept_terms = [term for term, k in zip(terms, keep_terms, strict=True) if k]
        return series, summary.of_series(series, measured, used, kept_terms) + notes

    def _by_step(self, values: np.ndarray) -> np.ndarray:
        """From the axis' steps to a stack's, with zeros between its places."""
        if not self.places:
            return values
        picked = values[self.places.days]
        picked[self.places.days < 0] = 0
        return picked

    def _label(self, step: int) -> str:
        if not (places := self.places):
            return self.axis.times.label(step)
        return f"{self.axis.times.label(places.days[step])} in {places.names[places.codes[step]]}"

    def _stack(self, items: Sequence[Measured]) -> Array:
        return np.column_stack([np.empty((len(self.selected), 0)), *(data for data, _ in items)])

    def _calendar(self, usable: int, clock: Clock) -> tuple[Array, list[str]]:
        key = usable, clock
        if key not in self._calendars:  # only the last is kept: cells mostly have the same gaps
            columns, terms = calendar_terms(self._clocks.on(clock), self.settings.calendar, usable)
            self._calendars = {key: (self._by_step(columns), terms)}
        return self._calendars[key]

    def _refuse(self, data: Array, variable: Variable, wrong: Mask, problem: str) -> None:
        if wrong.any():
            at = int(np.argmax(wrong))
            where = f"{quote(variable.name)} is {data[at]:g} at {self._label(at)}"
            raise UserError(f"{where}, {problem}")

    def _causes(self, named: Sequence[Measured]) -> list[Measured]:
        """Numbers, or 0/1 columns that each set a category against the first."""
        causes = []
        for data, variable in named:
            if variable.kind != "categorical":
                causes.append((data, variable))
                continue
            data, variable = _coded(data, variable)
            levels = variable.levels
            causes += [
                (column, replace(flag, levels=(levels[0], level)))
                for (column, flag), level in zip(
                    _indicators(data, variable), levels[1:], strict=False
                )
            ] or [(data, variable)]
        require(
            len(causes) <= MAX_CAUSES,
            f"dataset.cause makes {len(causes)} causes, one for each category but the first, and "
            f"the limit is {MAX_CAUSES}; merge categories, or code them as numbers",
        )
        return causes

    def _outcome(self, data: Array, variable: Variable) -> Measured:
        kind, name = self.settings.outcome, quote(variable.name)
        require(
            len(variable.levels) <= 2 and (variable.levels or variable.kind == "continuous"),
            f"{name} holds categories ({listing(map(quote, variable.levels), 4)}), "
            "but an effect needs numbers, or two categories at most; code it as numbers",
        )
        require(
            kind == "continuous" or not variable.log,
            f"dataset.outcome={kind} gives ratios by itself; take {name} out of dataset.log",
        )
        if kind == "count":
            advice = (
                "and a count cannot be negative; if that marks a gap, add it to dataset.missing"
            )
            self._refuse(data, variable, data < 0, advice)
        elif kind == "binary":
            advice = "and a binary outcome is 0 or 1; recode it, or change dataset.outcome"
            self._refuse(data, variable, np.isfinite(data) & (data != 0) & (data != 1), advice)
        return data, variable

    def _rate(self, counts: Array, exposure: Array, variable: Variable) -> tuple[Array, Array]:
        """The counts at the steps that have an exposure, and its logarithm."""
        impossible = (exposure < 0) | ((exposure == 0) & (counts > 0))
        self._refuse(exposure, variable, impossible, "and an offset must be above zero; mend it")
        known = exposure > 0
        require(
            known.any() and not variable.levels,
            f"dataset.offset: {quote(variable.name)} holds no amounts; choose another column",
        )
        logarithm = np.log(exposure, where=known, out=np.full(len(known), np.nan))
        return np.where(known, counts, np.nan), interpolate(logarithm)

    def _transformed(self, data: Array, variable: Variable) -> Measured:
        refuse = partial(self._refuse, data, variable)
        refuse(np.abs(data) > _LARGEST, "too large to compute with; rescale it")
        if not variable.log:
            return data, variable
        require(
            variable.kind == "continuous",
            f"{quote(variable.name)} has categories; take it out of dataset.log",
        )
        refuse(data <= 0, "and has no logarithm there; take it out of dataset.log")
        return np.log(data), variable

    def _screened(self, measured: Sequence[Measured], notes: list[str]) -> list[Measured]:
        """With gaps in place of glitches."""
        real, screened = listed_numbers(self.settings.not_missing), []
        for (data, variable), found in zip(measured, glitches.screen(measured), strict=True):
            for marked in found:
                values = variable.to_user(data[marked])
                marked[marked] = ~np.isclose(values[:, None], real, atol=0).any(axis=1)
            notes += summary.of_screening(data, variable, found, self._label)
            gapped = np.where(found.glitches, np.nan, data) if found.glitches.any() else data
            screened.append((gapped, variable))
        return screened

    def _usable(self, cause: Array, first: Variable, effect: Array, second: Variable) -> Mask:
        pairs = (("cause", cause, quote(first.name)), ("effect", effect, quote(second.name)))
        for role, data, name in pairs:
            require(np.isfinite(data).any(), f"the {role} {name} has no values; check the data")
        used = self.selected & np.isfinite(cause) & np.isfinite(effect)
        require(
            used.sum() >= MIN_STEPS,
            f"only {used.sum()} {'steps' if self.selected.all() else 'selected steps'} have both "
            f"{pairs[0][2]} and {pairs[1][2]}; at least {MIN_STEPS} are needed",
        )
        for role, data, name in pairs:
            codes = self.places.codes[used] if self.places else np.zeros(used.sum(), int)
            changes = np.diff(data[used])[np.diff(codes) == 0]
            require(
                not _constant(data[used]) and changes.any(),
                f"the {role} {name} is constant{' within each place' * bool(self.places)}; "
                f"an effect needs a {role} that varies",
            )
        return used

    def _informative(
        self, items: Sequence[Measured], role: str, notes: list[str]
    ) -> list[Measured]:
        kept = []
        for data, variable in items:
            seen = data[self.selected & np.isfinite(data)]
            if len(seen) < _FEWEST_VALUES or _constant(seen):
                few = f"has only {count(len(seen), 'value')}" if len(seen) else "has no values"
                reason = few if len(seen) < _FEWEST_VALUES else "is constant"
                notes.append(f"Warning: dropped the {role} {variable.name}, which {reason}.")
            else:
                kept.append((data, variable))
        return kept


def _constant(values: Array) -> bool:
    return bool(np.ptp(values) <= 1e-13 * np.abs(values).max())


def _coded(data: Array, variable: Variable) -> Measured:
    """Categories, and numbers with only two values, as the codes of the levels that occur."""
    seen = np.isfinite(data)
    distinct, codes = np.unique(data[seen], return_inverse=True)
    if variable.log or (variable.kind == "continuous" and len(distinct) > 2):
        return data, variable
    labels = variable.levels
    levels = tuple(labels[int(x)] if labels else f"{x:.12g}" for x in distinct)
    coded = np.full(len(data), np.nan)
    coded[seen] = codes
    return coded, with_levels(variable, levels)


def _indicators(data: Array, variable: Variable) -> list[Measured]:
    """A 0/1 column for each category but the first."""
    if variable.kind != "categorical":
        return [(data, variable)]
    flag = replace(variable, kind="binary", levels=("0", "1"), units="")
    return [
        (np.where(np.isnan(data), np.nan, data == code), replace(flag, name=f"{flag.name}={level}"))
        for code, level in enumerate(variable.levels)
        if code
    ]


def _independent(columns: Array, tolerances: Array) -> Mask:
    """Which columns add to a constant and those kept before them (Gram-Schmidt on correlations).

    A residual is judged against the size of the combination that leaves it, since a small limit
    on residuals alone still admits a set that is singular as a whole.
    """
    seen = np.isfinite(columns)
    centred = np.where(seen, columns, 0.0)
    largest = np.maximum(centred.max(axis=0), -centred.min(axis=0))
    centred -= centred.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    centred *= seen
    sizes = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    centred /= np.where(sizes > 1e-12 * largest, sizes, np.inf)
    rest, combinations = centred.T @ centred, np.eye(len(sizes))
    keep = np.zeros(len(sizes), bool)
    for index, combination in enumerate(combinations):
        keep[index] = rest[index, index] > tolerances[index] * (combination @ combination)
        if keep[index]:
            loadings = rest[index] / rest[index, index]
            rest -= np.outer(loadings, rest[index])
            combinations -= np.outer(loadings, combination)
    return keep
