"""A map's sentences and tables, shared by the terminal and the page."""

import numpy as np
import xarray as xr

from scevae_cli.effects.field import ESTIMATES, VERDICTS, MapMetrics, flag_of
from scevae_cli.report.numbers import UNKNOWN, number
from scevae_cli.report.table import Table

_CAUTIONS = {
    "weak": "Where the verdict is weak, a significant effect holds only as far as its reason "
    "allows.",
    "unchecked": "This model cannot tell whether confounding is left, so a significant cell may "
    "still show the confounder.",
}


def _cells(count: int) -> str:
    return f"{count:,} {'cell' if count == 1 else 'cells'}"


def state_name(state: str) -> str:
    return state.replace("_", " ")


def verdict(metrics: MapMetrics) -> str:
    cells, reason = metrics["cells"], metrics["verdict_reason"]
    present = sorted((v for v in VERDICTS if cells[v]), key=lambda v: -cells[v])
    if not present:
        return f"No cell has an estimate: {reason}."
    counts = ", ".join(f"{state_name(v)} in {_cells(cells[v])}" for v in present)
    shared = sum(row["verdict"] in VERDICTS for row in metrics["reasons"]) == 1
    return f"Verdict: {counts}." + (f" {reason}" if shared else "")


def answer(metrics: MapMetrics) -> list[str]:
    estimated, bounded = metrics["cells_estimated"], metrics["cells_bounded"]
    subject = f"effect of {metrics['cause']['name']} on {metrics['outcome']['name']}"
    found, rate = metrics["significant"], f"a false discovery rate of {100 * metrics['fdr']:g}%"
    if not estimated:
        return []
    if not bounded:
        why = "This model gives no interval for"
        if metrics["cells"]["not_identified"]:
            why = "These data do not identify"
        return [
            f"{why} the {subject}, so no cell is called significant and the estimates are only "
            "the model's guess.",
            f"Without adjustment the two are associated at the same step in "
            f"{found['unadjusted_immediate']:,} of {_cells(estimated)}, at {rate}; a common "
            "driver would give that too.",
        ]
    sentences = [
        f"The total {subject} is significant in {found['effect_total']:,} of {_cells(estimated)}, "
        f"at {rate}; a regression that ignores confounding flags {found['unadjusted_total']:,}."
    ]
    if bounded < estimated:
        sentences.append(
            f"It has no interval in {_cells(estimated - bounded)}, where nothing is claimed."
        )
    return sentences + [text for state, text in _CAUTIONS.items() if metrics["cells"][state]]


def warnings(metrics: MapMetrics) -> list[str]:
    cells, sentences = metrics["cells"], []
    if cells["pending"] and metrics["tile"] is not None:
        sentences.append(
            f"Warning: this is only tile {metrics['tile']} of 0 to {metrics['tiles'] - 1}, and "
            "its significance covers this tile alone; quote the joined map."
        )
    elif cells["pending"]:
        sentences.append(
            f"Warning: the map lacks {_cells(cells['pending'])} of unfinished tiles, and its "
            "significance will change with them; run the sweep again into the same folder."
        )
    if cells["failed"]:
        retry = f"; the same command tries {metrics['cells_to_retry']:,} again"
        sentences.append(
            f"Warning: the fit failed in {_cells(cells['failed'])}"
            f"{retry if metrics['cells_to_retry'] else ''}."
        )
    return sentences


def effect_table(metrics: MapMetrics, maps: xr.Dataset) -> Table:
    rows = []
    for name, meaning in ESTIMATES.items():
        values, flags = maps[name].values, maps[flag_of(name)].values
        if not np.isfinite(values).any() or (name.endswith("total") and not metrics["horizon"]):
            continue
        least, median, greatest = map(number, np.nanquantile(values, [0, 0.5, 1]))
        tested = maps[f"{name}_p_value"].notnull().any()
        signs = [
            f"{(flags & side).sum():,}" if tested else UNKNOWN for side in (values > 0, values < 0)
        ]
        label = meaning.capitalize() + (", unadjusted" if name.startswith("unadjusted") else "")
        rows.append([label, median, f"{least} to {greatest}", *signs])
    for span in (
        ("total", "immediate")[not metrics["horizon"] :]
        if rows and "effect_ratio_total" in maps
        else ()
    ):
        ratios = maps[f"effect_ratio_{span}"]
        least, median, greatest = np.nanquantile(ratios, [0, 0.5, 1])
        least, median, greatest = (number(r, greatest - least) for r in (least, median, greatest))
        label = ratios.attrs["long_name"]
        rows.append([label[:1].upper() + label[1:], median, f"{least} to {greatest}", "", ""])
    header = ["", "Median", "Range", "Significant, positive", "Significant, negative"]
    caption = f"Over the cells, in {metrics['effect_unit']}"
    notes = [f"Immediate is the same step; total sums lags 0 to {metrics['horizon']}."]
    return Table(caption, header, rows, notes if metrics["horizon"] else [])


def reason_table(metrics: MapMetrics) -> Table:
    listed = metrics["reasons"]
    rows = [[f"{row['cells']:,}", state_name(row["verdict"]), row["reason"]] for row in listed]
    cells = metrics["cells"]
    rest = sum(cells.values()) - cells["pending"] - cells["outside"]
    rest -= sum(row["cells"] for row in listed)
    notes = [f"Not listed: {_cells(rest)}; results.nc has every cell's reason."] if rest else []
    return Table("Why each cell has its verdict", ["Cells", "Verdict", "Reason"], rows, notes)
