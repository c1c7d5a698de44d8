"""Taking the calendar and the controls out of a series, before the confounder is sought."""

from dataclasses import dataclass

import numpy as np

from scevae_cli.data.series import Array, Mask, Series
from scevae_cli.models import linear
from scevae_cli.models.structured.shapes import Shapes

STEPS_PER_TERM = 25  # that the controls' lags and curves must leave


@dataclass(frozen=True)
class Adjustment:
    calendar: Array  # (time, term), with the constant
    everything: Array  # (time, term): the calendar and the controls
    learning: Mask  # (time,)

    @classmethod
    def of(cls, series: Series) -> "Adjustment":
        learning = series.selected & (np.arange(len(series)) < series.learning_end)
        calendar = np.column_stack([np.ones(len(series)), linear.standardised(series.calendar)])
        controls = linear.standardised(linear.filled(series.controls))
        curves = [Shapes.of(column[learning], 3)(column)[:, 1:] for column in controls.T]
        bends = linear.standardised(np.column_stack([controls[:, :0], *curves]))
        extras = [
            linear.lagged(controls, [1], fill=0),
            bends,
            linear.lagged(bends, [1], fill=0),
            linear.lagged(controls, [2, 3], fill=0),
        ]
        room = series.learning_rows.sum() / STEPS_PER_TERM - controls.shape[1]
        fitting = np.cumsum([extra.shape[1] for extra in extras]) <= room
        everything = np.column_stack([calendar, controls, *extras[: fitting.sum()]])
        return cls(calendar, everything, learning & np.isfinite(series.controls).all(axis=1))

    def anomaly(self, values: Array) -> Array:
        """(time,) or (time, column) less the calendar. Columns are missing together."""
        seen = np.isfinite(values).reshape(len(values), -1).all(axis=1)
        return linear.residuals(values, self.calendar, seen & self.learning)

    def residual(self, values: Array, rows: Mask) -> Array:
        """Less the calendar and the controls. Done to every column of a regression, this equals
        having them in it (Frisch-Waugh), at no cost to the optimiser."""
        return linear.residuals(values, self.everything, rows & self.learning)
