"""A run's effects as sentences and tables, on the scale that its field quotes."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from scevae_cli.effects.result import DoseEffect, Effect, Interval, Metrics
from scevae_cli.report.numbers import UNKNOWN, estimate_and_bounds, number, p_value
from scevae_cli.report.table import Table

NO_INTERVAL = "no interval"


class Stated(NamedTuple):
    """An effect for the rise that the user asked for."""

    name: str
    effect: Effect
    unit: str


def ratio_name(metrics: Metrics) -> str | None:
    """None unless effects are stated as ratios. A logged outcome's are in percent, for one unit."""
    return (
        None
        if metrics["effect_percent"] and metrics.get("per", 1) == 1
        else metrics.get("ratio_name")
    )


def _difference(name: str, source: Mapping[str, Any], key: str = "effect") -> Stated:
    rise = source.get("rise", {"size": 1, "unit": source["effect_unit"]})
    scaled = {
        span: {part: value and value * rise["size"] for part, value in interval.items()}
        for span, interval in source[key].items()
    }
    return Stated(name, cast(Effect, scaled), rise["unit"])


def stated(metrics: Metrics, name: str, key: str = "effect", part: Any = None) -> Stated:
    """`part` is a group's or a cause's own entries."""
    source: Any = {**metrics, **(part or {})}
    if kind := ratio_name(metrics):
        return Stated(name, source[f"{key}_ratio"], f"{kind} per {source['rise']['words']}")
    return _difference(name, source, key)


def estimates(metrics: Metrics) -> list[Stated]:
    """This run's effect and the two regressions, all in one unit."""
    return [
        stated(metrics, f"This run ({metrics['model']})"),
        stated(metrics, "Adjusted regression", "adjusted"),
        stated(metrics, "Unadjusted regression", "unadjusted"),
    ]


def groups(metrics: Metrics) -> list[Stated]:
    return [stated(metrics, group["name"], part=group) for group in metrics.get("groups", [])]


def causes(metrics: Metrics) -> list[Stated]:
    return [stated(metrics, cause["name"], part=cause) for cause in metrics.get("causes", [])]


def _without_bounds(metrics: Metrics) -> str:
    """Missing bounds are a finding from a model that gives verdicts, and a limit of any other."""
    return NO_INTERVAL if metrics["verdict"] == "unchecked" else "unbounded"


def cell(interval: Interval, without_bounds: str) -> str:
    estimate, bounds = estimate_and_bounds(interval, without_bounds)
    return estimate if interval["estimate"] is None else f"{estimate} ({bounds})"


def _figure(metrics: Metrics, value: float | None) -> str:
    """A dose, to a thousandth of the range of the doses or so."""
    if value is None:
        return UNKNOWN
    span = metrics["doses"][-1]["dose"] - metrics["doses"][0]["dose"]
    return f"{round(value, 3 - math.floor(math.log10(span or abs(value) or 1))):z,.12g}"


def dose(metrics: Metrics, value: float | None) -> str:
    return f"{_figure(metrics, value)} {metrics['cause']['units']}".strip()


def named_dose(metrics: Metrics, value: float | None) -> str:
    return f"{metrics['cause']['name']} = {dose(metrics, value)}"


def _excludes(interval: Interval, value: float) -> bool:
    lower, upper = interval["lower"], interval["upper"]
    return (lower is not None and lower > value) or (upper is not None and upper < value)


def leads_with_curve(metrics: Metrics) -> bool:
    """A curve on which no stated dose differs from the reference says less than its slope."""
    return bool(metrics.get("curved")) and any(
        _excludes(interval, 1 if point["ratio"] else 0)
        for point in metrics["doses"]
        if (interval := point["ratio"] or point["response"])
    )


def _lags(metrics: Metrics) -> str:
    return f"lags 0 to {metrics['horizon']}" if metrics["horizon"] else "lag 0"


def _outcome(metrics: Metrics) -> str:
    event = metrics.get("event")
    return metrics["outcome"]["name"] + (f" being {event}" if event else "")


def _where(metrics: Metrics) -> str:
    count = metrics.get("place_count", 1)
    ways = {
        "mean": f" for the mean of {count:,} places",
        "stacked": f" that {count:,} places share",
    }
    return ways.get(metrics.get("space") or "", f" over {count:,} places" * (count > 1))


def with_article(ratio: str) -> str:
    return f"{'an' if ratio.startswith('o') else 'a'} {ratio}"


def answer(metrics: Metrics) -> str:
    """The total effect in a sentence, or the curve if one slope would mislead."""
    cause, outcome, kind = metrics["cause"]["name"], _outcome(metrics), ratio_name(metrics)
    _, effect, unit = estimates(metrics)[0]
    if metrics["effect_percent"] and not kind:
        effect, unit = metrics["effect_percent"], str(metrics["effect_percent_unit"])
    total, pooled = effect["total"], "pooled " * (metrics.get("space") == "pooled")
    span = "total" if metrics["horizon"] else "immediate"
    subject = f"{pooled}{span} effect of {cause} on {outcome}{_where(metrics)}"
    if total["estimate"] is None:
        return f"The {subject} could not be estimated."
    if leads_with_curve(metrics):
        return _curved_answer(metrics)
    estimate, bounds = estimate_and_bounds(total, _without_bounds(metrics))
    if kind:
        found = f"{with_article(kind)} of {estimate} ({bounds}) per {metrics['rise']['words']}"
    else:
        within = (
            f"95% interval {bounds}" if bounds != NO_INTERVAL else "this model gives no interval"
        )
        found = f"{estimate}{'' if unit.startswith('%') else ' '}{unit} ({within})"
    if metrics["verdict"] == "not_identified":
        warning = f"These data do not identify the {subject}, so do not quote the model's guess"
        return f"{warning} of {found}."
    lower, upper = total["lower"], total["upper"]
    may_be_none = lower is not None and upper is not None and lower <= bool(kind) <= upper
    may_be_none &= not metrics.get("separated")
    ending = "; the data are also consistent with no effect" if may_be_none else ""
    bend = " The response is curved, and this is its mean slope." if metrics.get("curved") else ""
    return f"The {subject} is {found}{ending}.{bend}"


def _curved_answer(metrics: Metrics) -> str:
    cause, outcome = metrics["cause"]["name"], _outcome(metrics)
    low, high = metrics["doses"][0], metrics["doses"][-1]
    ends = " and ".join(
        f"{_at_dose(metrics, end)} at {dose(metrics, end['dose'])}" for end in (low, high)
    )
    text = (
        f"The response of {outcome} to {cause}{_where(metrics)} is curved, so one slope misleads. "
        f"Against {named_dose(metrics, metrics['reference'])}, over {_lags(metrics)}, "
        f"the {curve_unit(metrics)} is {ends}."
    )
    return text + _minimum(metrics, low["dose"], high["dose"])


def _minimum(metrics: Metrics, low: float, high: float) -> str:
    """Only if it is located: clear of both ends of the doses, and within half of their range."""
    least = metrics["least_risk"]
    lower, upper = least["lower"], least["upper"]
    if lower is None or upper is None:
        return ""
    if lower <= low or upper >= high or upper - lower > (high - low) / 2:
        return ""
    bounds = f"{_figure(metrics, lower)} to {_figure(metrics, upper)}"
    return f" It is lowest at {dose(metrics, least['estimate'])} ({bounds})."


def curve_unit(metrics: Metrics) -> str:
    outcome = metrics["outcome"]
    units = f" ({outcome['units']})" if outcome["units"] else ""
    return metrics.get("ratio_name") or f"change in {outcome['name']}{units}"


def _at_dose(metrics: Metrics, point: DoseEffect) -> str:
    interval = point["ratio"] or point["response"]
    return cell(interval, _without_bounds(metrics)) if interval else UNKNOWN


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def spans(metrics: Metrics) -> dict[str, str]:
    total = {"total": f"Total ({_lags(metrics)})"} if metrics["horizon"] else {}
    return {"immediate": "Immediate (same step)", **total}


def cells(metrics: Metrics, effect: Any, without_bounds: str) -> list[str]:
    return [cell(effect[span], without_bounds) for span in spans(metrics)]


def effect_table(metrics: Metrics) -> Table:
    ours, *regressions = estimates(metrics)
    # Each place has its own factor between two scales, so their pooled means can disagree.
    pooled = metrics.get("space") == "pooled"
    rescaled = [Stated("This run, standardised", metrics["effect_standardised"], "")] * (not pooled)
    notes = []
    if ratio_name(metrics) and not pooled:
        rescaled.insert(0, _difference("This run, as a difference", metrics))
        notes.append(f"The difference is in {metrics['rise']['unit']}.")
    elif metrics["effect_percent"] and not ratio_name(metrics):
        name = f"This run, {metrics['effect_percent_unit']}"
        rescaled.insert(0, Stated(name, metrics["effect_percent"], ""))
    rows = []
    for each in (ours, *regressions, *rescaled):
        without_bounds = NO_INTERVAL if each in regressions else _without_bounds(metrics)
        rows.append([each.name, *cells(metrics, each.effect, without_bounds)])
    if truth := cast(Mapping[str, Any], metrics).get("effect_true"):
        sizes = [number(truth[span] * metrics["rise"]["size"]) for span in spans(metrics)]
        rows.insert(1, ["True, by the simulator", *sizes])
    what = "Mean slope" if metrics.get("curved") else "Effect"
    caption = f"{what} {'as' if ratio_name(metrics) else 'in'} {ours.unit}, with 95% intervals"
    return Table(caption, ["", *spans(metrics).values()], rows, notes)


def dose_table(metrics: Metrics) -> Table:
    """Only where the response is curved."""
    rows = [
        [dose(metrics, point["dose"]), str(point["percentile"]), _at_dose(metrics, point)]
        for point in (metrics["doses"] if metrics.get("curved") else [])
        if point["dose"] != metrics["reference"]
    ]
    caption = f"Against {named_dose(metrics, metrics.get('reference'))}, with 95% intervals"
    value = f"{_capital(curve_unit(metrics))}, {_lags(metrics)}"
    return Table(caption, [metrics["cause"]["name"], "Percentile", value], rows)


def group_table(metrics: Metrics) -> Table:
    rows = [
        [each.name, f"{group['steps']:,}", *cells(metrics, each.effect, _without_bounds(metrics))]
        for each, group in zip(groups(metrics), metrics.get("groups", []), strict=True)
    ]
    notes = []
    if (chance := metrics.get("groups_p_value")) is not None:
        claim = f"the groups' effects over {_lags(metrics)} are equal"
        notes.append(f"Test that {claim}: {p_value(chance)}.")
    caption = f"By {metrics.get('by')}: {estimates(metrics)[0].unit}, with 95% intervals"
    return Table(caption, ["", "Steps", *spans(metrics).values()], rows, notes)


def cause_table(metrics: Metrics) -> Table:
    rows: list[list[str]] = []
    notes = []
    for each, cause in zip(causes(metrics), metrics.get("causes", []), strict=True):
        # The first cause's verdict is the run's, which its checks may have lowered.
        verdict = cause["verdict"] if rows else metrics["verdict"]
        found = cells(metrics, each.effect, _without_bounds(metrics))
        rows.append([_capital(each.unit), *found, verdict.replace("_", " ")])
        if cause["curved"]:
            notes.append(f"The response to {each.name} is curved, and this is its mean slope.")
    caption = "Each cause with the others held fixed, with 95% intervals"
    return Table(caption, ["", *spans(metrics).values(), "Verdict"], rows, notes)


def tables(metrics: Metrics) -> list[Table]:
    """Those that have rows, the most telling first."""
    makers = [group_table, cause_table, effect_table]
    makers.insert(0 if leads_with_curve(metrics) else len(makers), dose_table)
    return [table for make in makers if (table := make(metrics)).rows]
