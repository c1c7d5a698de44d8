"""The readings. docs/reproduction.md quotes the text that allows each."""

from dataclasses import asdict, dataclass, replace
from itertools import product

SHORT_TRAINING = 100  # optimiser steps


@dataclass(frozen=True)
class Reading:
    """The defaults are the reading of Table 1."""

    gaussian: str = "standard"
    knockoff: str = "proxies"
    span: str = "whole"
    noise: str = "same"
    scale: str = "factual"
    encoder: str = "factual"
    prediction: str = "mean"
    training: str = "full"


_COMBINED = {
    "gaussian": {
        "standard_0.6": "Gaussian variance 0.6",
        "raw": "Gaussian variance 1 in W's units",
        "raw_0.6": "Gaussian variance 0.6 in W's units",
    },
    "knockoff": {
        "outcome": "Y among the knockoff's inputs",
        "test": "Knockoff from the test period alone",
    },
    "span": {"test": "Intervention on the test period", "step": "Intervention at one step"},
    "noise": {"fresh": "Fresh noise in Ŷ"},
    "scale": {"own": "Ŷ standardised by itself", "raw": "Scores in Y's units"},
    "encoder": {
        "guesses": "Encoder reads guesses of W and Y",
        "cause": "Encoder reads the new cause",
        "outcome": "Encoder reads the new cause and Ŷ",
    },
    "prediction": {"draw": "One draw in place of the mean"},
}
_ALONE = {
    "training": {"short": f"{SHORT_TRAINING} optimiser steps"},
    "gaussian": {
        "unscaled": "Gaussian path not rescaled for the networks",
        "separate": "Gaussian path drawn again for the networks",
    },
}

# The default, and each change from it.
NAMED = {Reading(): "Default"} | {
    replace(Reading(), **{point: choice}): name
    for points in (_COMBINED, _ALONE)
    for point, choices in points.items()
    for choice, name in choices.items()
}
COMBINATIONS = [
    Reading(**dict(zip(_COMBINED, choices, strict=True)))
    for choices in product(*([getattr(Reading, point), *_COMBINED[point]] for point in _COMBINED))
]
READINGS = list(dict.fromkeys([*NAMED, *COMBINATIONS]))


def changes(reading: Reading) -> list[str]:
    """The names of its departures from the default."""
    singles = (Reading(**{point: choice}) for point, choice in asdict(reading).items())
    return [NAMED[single] for single in singles if single != Reading()]
