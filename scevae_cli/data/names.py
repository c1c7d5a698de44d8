"""Matching the names that a user types with those in a file."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import SupportsInt

_WITH_UNITS = re.compile(r"(.*\S)\s*[(\[](.*)[)\]]")


@lru_cache(maxsize=100_000)
def fold(name: str) -> str:
    """A name without regard to case, outer spaces or the way its accents are stored."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def split_units(name: str) -> tuple[str, str]:
    """`rain (mm)` as `rain` and `mm`."""
    match = _WITH_UNITS.fullmatch(name.strip())
    return (match[1], match[2]) if match else (name, "")


@lru_cache(maxsize=100_000)
def bare(name: str) -> str:
    return fold(split_units(name)[0])


def matches(wanted: str, names: Sequence[str]) -> list[int]:
    """Positions of the best matches: exact, else in another case, else without units."""
    for target, key in ((wanted, str), (fold(wanted), fold), (fold(wanted), bare)):
        if found := [index for index, name in enumerate(names) if key(name) == target]:
            return found
    return []


def present(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    return [names[index] for name in wanted for index in matches(name, names)[:1]]


def named_like(pattern: str, names: Iterable[str]) -> list[str]:
    fits = re.compile(pattern).fullmatch
    return [name for name in names if fits(bare(name))]


def nearest(wanted: str, names: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    known = {fold(name): name for name in names if name}
    if close := difflib.get_close_matches(fold(wanted), known, n=3, cutoff=0.5):
        return f"did you mean {' or '.join(quote(known[name]) for name in close)}?"
    return f"use one of {listing(map(quote, known.values()), 20)}"


def quote(value: object) -> str:
    """A user's text as part of a one-line message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(items: Iterable[str], most: int = 8) -> str:
    shown = list(items)
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def count(number: SupportsInt, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
