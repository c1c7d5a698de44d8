"""From the cells' results to maps on the input's coordinates, and the metrics of the field."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import xarray as xr

from scevae_cli.data.reading import Grid
from scevae_cli.data.series import Series
from scevae_cli.effects import sizes
from scevae_cli.effects.field import ESTIMATES, SCORES, STATES, VERDICTS, Reason, flag_of, is_in
from scevae_cli.effects.result import FORMAT_VERSION, Metrics, Result, label
from scevae_cli.errors import require
from scevae_cli.maps.cells import NUMBERS, RATIOS
from scevae_cli.maps.significance import discoveries
from scevae_cli.maps.survey import Survey
from scevae_cli.settings import RunSettings

LISTED_REASONS = 20


def assemble(found: Survey, settings: RunSettings) -> Result:
    outline = replace(
        _without_values(found.grid), outcome=getattr(settings.dataset, "outcome", "continuous")
    )
    kind = sizes.ratio_name(outline)
    ratio = kind and f"{kind} per {sizes.rise(outline, settings.per)['words']}"
    labels = {"cause": outline.cause_variable, "outcome": outline.effect_variable}
    described = {
        "format_version": FORMAT_VERSION,
        "space": "cells",
        "model": settings.model.name,
        **{key: label(variable) for key, variable in labels.items()},
        "steps": len(outline),
        "horizon": sizes.usable_horizon(outline, settings.horizon),
        "effect": sizes.effect_sizes(np.full((1, 1), np.nan)),
        "effect_unit": sizes.unit(outline),
        **dict.fromkeys(SCORES),
        "fdr": settings.fdr,
        "tile": settings.tile,
        "tiles": settings.tiles,
        "cells_to_retry": found.to_retry,
        "notes": list(found.grid.notes),
        "fit_reused": found.fitted == 0,
    }
    return conclude(_maps(found, outline, ratio), described)


def conclude(maps: xr.Dataset, described: Mapping[str, Any]) -> Result:
    """Add what depends on the whole field: which cells are significant, and the counts."""
    codes, estimated = maps["verdict_code"], is_in(maps, *VERDICTS).values
    maps = maps.assign(verdict=(codes.dims, np.array(STATES, object)[codes.values]))
    maps["verdict"].attrs["long_name"] = "the cell's verdict, or why it has none"
    rate = described["fdr"]
    for name, meaning in ESTIMATES.items():
        flags = discoveries(maps[f"{name}_p_value"].values, estimated, rate)
        meaning = f"{meaning} differs from zero, at a false discovery rate of {rate:g}"
        maps[flag_of(name)] = (codes.dims, flags, {"long_name": meaning, "units": "1"})
    named = [name for name, each in maps.coords.items() if "grid_mapping_name" in each.attrs]
    projection = {"grid_mapping": named[0]} if named else {}
    for key, variable in maps.data_vars.items():
        # Text as characters, because netCDF does not compress strings of varying length.
        text = {"dtype": "S1"} if key in ("verdict", "reason") else {}
        variable.encoding = {"zlib": True, "complevel": 1, **text}
        variable.attrs.update(projection)

    cells = dict(zip(STATES, np.bincount(codes.values.flat, minlength=len(STATES)), strict=True))
    reasons = _reasons(maps)
    commonest = max(VERDICTS, key=lambda verdict: (cells[verdict], VERDICTS.index(verdict)))
    require(
        estimated.any() or cells["pending"],
        f"no cell could be estimated; the commonest reason is: {reasons[0]['reason']}",
    )
    main = next((row for row in reasons if row["verdict"] == commonest), reasons[0])
    metrics = {
        **described,
        "verdict": commonest if estimated.any() else None,
        "verdict_reason": main["reason"],
        "cells": {state: int(count) for state, count in cells.items()},
        "cells_estimated": int(estimated.sum()),
        "cells_bounded": int(maps["effect_total_p_value"].notnull().sum()),
        "significant": {name: int(maps[flag_of(name)].sum()) for name in ESTIMATES},
        "reasons": reasons[:LISTED_REASONS],
    }
    return Result(cast(Metrics, metrics), maps)


def _reasons(maps: xr.Dataset) -> list[Reason]:
    """Verdicts first, and within each state the commonest first."""
    visited = ~is_in(maps, "pending", "outside").values
    counts = Counter(
        zip(maps["verdict_code"].values[visited], maps["reason"].values[visited], strict=True)
    )
    return [
        {"verdict": STATES[code], "reason": str(reason), "cells": count}
        for (code, reason), count in sorted(counts.most_common(), key=lambda item: item[0][0])
    ]


def _without_values(grid: Grid) -> Series:
    """What the cells' series share: their times and variables."""
    unknown, none = np.full(len(grid.time), np.nan), np.empty((len(grid.time), 0))
    variables = grid.cause_variable, grid.effect_variable
    return Series(grid.time, unknown, unknown, none, none, none, np.isnan(unknown), *variables, ())


def _maps(found: Survey, outline: Series, ratio: str | None) -> xr.Dataset:
    grid, unit = found.grid, sizes.unit(outline)
    meanings = {"steps_used": "steps with both cause and effect that the model learned from"}
    for name, meaning in ESTIMATES.items():
        meanings |= {
            name: f"{meaning}, in {unit}",
            f"{name}_lower": f"lower 95% bound of {name}",
            f"{name}_upper": f"upper 95% bound of {name}",
            f"{name}_p_value": f"two-sided p-value of {name}, for this cell alone",
        }
    for name in RATIOS if ratio else ():
        span, *bound = name.split("_")[2:]
        meanings[name] = (
            f"{bound[0]} 95% bound of the {span} {ratio}" if bound else f"{span} {ratio}"
        )

    sizes_in_unit = {name + part for name in ESTIMATES for part in ("", "_lower", "_upper")}

    def variable(values: np.ndarray, meaning: str, **attributes: Any) -> tuple:
        return grid.dims, values.reshape(grid.shape), {"long_name": meaning, **attributes}

    variables = {
        name: variable(values, meanings[name], units=unit if name in sizes_in_unit else "1")
        for name, values in zip(NUMBERS, found.numbers, strict=True)
        if name in meanings
    }
    variables["reason"] = variable(found.reasons, "why the cell has its verdict")
    variables["verdict_code"] = variable(
        found.codes,
        "verdict, as a number",
        flag_values=np.arange(len(STATES), dtype=np.int8),
        flag_meanings=" ".join(STATES),
    )
    maps = xr.Dataset(variables, grid.coords, {"title": "Effect maps estimated by scevae"})
    for axis, meaning, units in (
        (grid.latitude, "latitude", "degrees_north"),
        (grid.longitude, "longitude", "degrees_east"),
    ):
        if axis:
            attributes = maps[axis].attrs
            attributes.setdefault("standard_name", meaning)
            # CF tells an axis by its units, which plain "degrees" do not give away.
            vague = not re.fullmatch(r"degrees?_?([NE]|north|east)", str(attributes.get("units")))
            if vague and attributes["standard_name"] == meaning:
                attributes["units"] = units
    # A table's column may have a name that netCDF forbids.
    return maps.rename({name: re.sub(r"^\W|[/\x00-\x1f]", "_", name) for name in grid.coords})
