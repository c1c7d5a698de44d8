"""What every intervention returns."""

from dataclasses import dataclass, field

from scevae_cli.data.series import Array


@dataclass(frozen=True)
class Intervention:
    path: Array  # (time,) finite, on the scale of `Series.cause`
    description: str  # a noun phrase, as in "Y under <description>"
    quality: dict[str, float] = field(default_factory=dict)  # such as a knockoff's correlations
    notes: tuple[str, ...] = ()
