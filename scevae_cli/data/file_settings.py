"""The settings of `dataset=file`, apart from the readers so that they import at once."""

import math
import re
from dataclasses import dataclass
from typing import Any

from scevae_cli.data.series import MAX_PROXIES
from scevae_cli.errors import require

MAX_CONTROLS = 200  # columns, once each category has its own
MAX_CAUSES = 12  # likewise; each takes a fit
SPACES = ("mean", "cells", "pooled", "stacked")
OUTCOMES = ("continuous", "count", "binary")
CALENDAR_PARTS = ("trend", "year", "week", "day")
STEP = re.compile(r"([1-9]\d{0,5})?(s|min|h|D|W|M|Y)")


@dataclass
class Settings:
    name: str
    path: Any
    cause: Any  # a name, or a list of them
    effect: str | None
    outcome: str
    offset: str | None
    by: str | None
    exogenous: bool
    # A list may also be given as its one item.
    proxies: Any
    controls: Any
    time: Any
    categorical: Any
    log: Any
    calendar: Any
    start: str | None
    end: str | None
    months: Any
    hours: Any
    space: str
    region: list[float] | None
    station: str | None
    select: dict[str, Any] | None
    step: str | None
    repeats: str
    join: str
    date_order: str | None
    decimal: str | None
    missing: Any
    not_missing: Any
    header: str | None
    sheet: str | None
    encoding: str

    def __post_init__(self) -> None:
        for key in ("proxies", "controls", "categorical", "log", "missing", "not_missing"):
            setattr(self, key, as_names(getattr(self, key), key))
        if self.time is not None:
            self.time = as_names(self.time, "time")
        require(
            len(self.causes) <= MAX_CAUSES,
            f"dataset.cause has {len(self.causes):,} items, and the limit is {MAX_CAUSES}; "
            "give the names of columns, not their values",
        )
        self.cause = self.causes[0] if len(self.causes) == 1 else self.causes
        require(self.cause, "dataset.cause is not set; name the column of the cause")
        require(self.effect, "dataset.effect is not set; name the column of the effect")
        for key, limit in (("proxies", MAX_PROXIES), ("controls", MAX_CONTROLS)):
            count = len(getattr(self, key))
            require(count <= limit, f"dataset.{key} has {count} names; the limit is {limit}")
        self.calendar = calendar_parts(self.calendar)
        self.months = _whole_numbers(self.months, "months", range(1, 13))
        self.hours = _whole_numbers(self.hours, "hours", range(24))
        check_space(self.space, self.region, SPACES)
        _check_choice("outcome", self.outcome, OUTCOMES)
        require(
            self.offset is None or self.outcome == "count",
            "dataset.offset is what a count is a rate of; add dataset.outcome=count, or drop it",
        )
        require(
            self.space == "mean" or (self.by is None and len(self.causes) == 1),
            f"dataset.space={self.space} takes one cause and no dataset.by; make the other causes "
            "controls, and run each group by itself",
        )
        _check_choice("repeats", self.repeats, ("refuse", "mean", "first", "last"))
        _check_choice("join", self.join, ("auto", "calendar", "nearest"))
        _check_choice("date_order", self.date_order, (None, "dmy", "mdy", "ymd"))
        _check_choice("decimal", self.decimal, (None, "point", "comma"))
        require(
            self.header is None or re.fullmatch(r"[1-9]\d{0,8}|none", self.header),
            f"dataset.header={self.header} is unknown; use a row's number, from 1, or none",
        )
        require(
            self.step is None
            or STEP.fullmatch(self.step)
            or (re.fullmatch(r"\d*\.?\d+", self.step) and float(self.step) > 0),
            f"dataset.step={self.step} is unknown; use a length such as 30min, 1h, 1D, 1W, 1M "
            "or 1Y, or a positive number where time is a plain number",
        )

    @property
    def causes(self) -> list[str]:
        return as_names(self.cause, "cause")


def as_names(value: Any, key: str) -> list[str]:
    items = [] if value is None else value if isinstance(value, list | tuple) else [value]
    require(
        not any(item is None or isinstance(item, list | dict) for item in items),
        f"dataset.{key}={value!s:.60} must be one item or a list such as [a,b]",
    )
    return [str(item) for item in items]


def calendar_parts(value: Any) -> list[str]:
    if isinstance(value, bool) or value in ("none", "off"):
        return list(CALENDAR_PARTS) if value is True else []
    parts = as_names(value, "calendar")
    for part in parts:
        _check_choice("calendar", part, (*CALENDAR_PARTS, "none"))
    return parts


def check_space(space: str, region: list[float] | None, ways: tuple[str, ...] = SPACES[:2]) -> None:
    _check_choice("space", space, ways)
    require(
        region is None
        or (
            len(region) == 4
            and all(map(math.isfinite, region))
            and -90 <= region[0] <= region[1] <= 90
        ),
        f"dataset.region={region} must be [south,north,west,east] in degrees, south first",
    )


def _check_choice(key: str, value: str | None, choices: tuple[str | None, ...]) -> None:
    known = ", ".join(choice for choice in choices if choice)
    require(value in choices, f"dataset.{key}={value} is unknown; use one of {known}")


def _whole_numbers(value: Any, key: str, allowed: range) -> list[int]:
    items = as_names(value, key)
    require(
        all(item.isdecimal() and int(item) in allowed for item in items),
        f"dataset.{key}={value} must list whole numbers from {allowed[0]} to {allowed[-1]}",
    )
    return [int(item) for item in items]
