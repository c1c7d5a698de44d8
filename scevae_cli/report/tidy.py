"""Every effect of a run as one table, with a row for each number."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from scevae_cli.effects.result import Metrics
from scevae_cli.report import effect_words, place_words
from scevae_cli.runs.summary import flatten

COLUMNS = ["kind", "name", "span", "estimate", "lower", "upper", "unit"]


def tidy_effects(metrics: Metrics) -> pd.DataFrame:
    numbers = dict.fromkeys(["estimate", "lower", "upper"], float)
    return pd.DataFrame(_rows(metrics), columns=COLUMNS).astype(numbers)


def place_rows(metrics: Metrics) -> pd.DataFrame:
    """The rows of `places.csv`, with the effects named as in a sweep's summary."""
    return pd.DataFrame([flatten(place) for place in metrics["places"]]).dropna(axis=1, how="all")


def _rows(metrics: Metrics) -> Iterator[Mapping[str, Any]]:
    cause = metrics["cause"]["name"]
    ours, adjusted, unadjusted = (e._replace(name=cause) for e in effect_words.estimates(metrics))
    kinds: dict[str, Any] = {
        "effect": effect_words.causes(metrics) or [ours],
        "adjusted": [adjusted],
        "unadjusted": [unadjusted],
        "group": effect_words.groups(metrics),
        "prediction": [place_words.prediction(metrics)] if "prediction" in metrics else [],
        "place": place_words.places(metrics),
    }
    for kind, found in kinds.items():
        for name, effect, unit in found:
            for span, interval in effect.items():
                yield {"kind": kind, "name": name, "span": span, **interval, "unit": unit}
    against = f"against {effect_words.dose(metrics, metrics['reference'])}"
    for point in metrics["doses"]:
        yield {
            "kind": "dose",
            "name": effect_words.dose(metrics, point["dose"]),
            "span": "total",
            **(point["ratio"] or point["response"] or {}),
            "unit": f"{effect_words.curve_unit(metrics)} {against}",
        }
