"""What a result says of its places."""

from scevae_cli.effects.result import Metrics
from scevae_cli.report import effect_words
from scevae_cli.report.effect_words import Stated
from scevae_cli.report.numbers import estimate_and_bounds, number, p_value
from scevae_cli.report.table import Table

MOST_LISTED = 200  # rows of a page's table; places.csv has all
OTHER_CHOICES = (
    "The places were averaged into one series, which discards most of what they tell. "
    "dataset.space=pooled fits each and combines them, stacked fits them as one, "
    "and cells maps them."
)


def sentences(metrics: Metrics) -> list[str]:
    if metrics.get("space") != "pooled":
        return [OTHER_CHOICES] * (metrics.get("space") == "mean")
    spread, new = metrics["heterogeneity"], prediction(metrics)
    size, of = spread["sd"] * metrics["rise"]["size"], effect_words.ratio_name(metrics)
    bounds = estimate_and_bounds(new.effect["total"], "")[1]
    expected = f"{effect_words.with_article(of)} of {bounds}" if of else f"{bounds} {new.unit}"
    what = f"log {of}" if of else "mean slope" if metrics["curved"] else "effect"
    said = [
        f"Between places, the {what} has a standard deviation of "
        f"{number(size, size)} (I² = {spread['i2']:.0%}; {p_value(spread['p_value'])}). "
        f"In a new place, expect {expected}."
    ]
    if count := len(metrics["places"]) - metrics["place_count"]:
        said.append(
            f"Places left out: {count:,} of {len(metrics['places']):,}; places.csv says why."
        )
    return said


def prediction(metrics: Metrics) -> Stated:
    return effect_words.stated(metrics, "A new place", "prediction")


def places(metrics: Metrics) -> list[Stated]:
    return [effect_words.stated(metrics, p["name"], part=p) for p in metrics.get("places", [])]


def left_out_table(metrics: Metrics) -> Table:
    names: dict[str, list[str]] = {}
    for place in metrics["places"]:
        if not place["weight"]:
            names.setdefault(place["reason"], []).append(place["name"])
    rows = [
        [", ".join(found[:4]) + f" and {len(found) - 4:,} more" * (len(found) > 4), reason]
        for reason, found in sorted(names.items(), key=lambda item: -len(item[1]))[:10]
    ]
    return Table("Places that are left out", ["Place", "Why"], rows)


def place_table(metrics: Metrics) -> Table:
    rows = [
        [
            each.name,
            f"{place['steps']:,}",
            *effect_words.cells(metrics, each.effect, "unbounded"),
            place["verdict"].replace("_", " "),
            f"{place['weight']:.1%}",
        ]
        for each, place in zip(places(metrics), metrics["places"][:MOST_LISTED], strict=False)
    ]
    header = ["Place", "Steps", *effect_words.spans(metrics).values(), "Verdict", "Weight"]
    notes = [f"The first {MOST_LISTED}; places.csv has all."] * (
        len(metrics["places"]) > MOST_LISTED
    )
    return Table(f"Each place: {prediction(metrics).unit}", header, rows, notes)
