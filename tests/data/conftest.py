import numpy as np
import pandas as pd
import pytest
import xarray as xr

from scevae_cli.data import file
from scevae_cli.errors import UserError
from scevae_cli.settings import option


@pytest.fixture
def table():
    """Ninety days that cross a leap day, with values that text holds exactly."""
    w, y, x = np.random.default_rng(0).standard_normal((3, 90))
    dates = pd.date_range("2020-01-01", periods=90)
    return pd.DataFrame(
        {"date": dates, "w": w.round(3), "y": (2000 + 900 * y).round(2), "x": x.round(3)}
    )


@pytest.fixture
def settings_for(tmp_path):
    """Write text, bytes, frames or datasets to files, and give the settings that read them."""

    def write(content, stem):
        if isinstance(content, xr.Dataset):
            content.to_netcdf(path := tmp_path / f"{stem}.nc")
        elif isinstance(content, pd.DataFrame):
            content.to_csv(path := tmp_path / f"{stem}.csv", index=False)
        elif isinstance(content, str | bytes):
            path = tmp_path / f"{stem}.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            path = content
        return str(path)

    def settings(*contents, **changes):
        paths = [write(content, stem) for content, stem in zip(contents, "abcdefgh", strict=False)]
        path = paths[0] if len(paths) == 1 else paths
        return option("dataset", "file", **{"path": path, "cause": "w", "effect": "y", **changes})

    return settings


@pytest.fixture
def read(settings_for):
    return lambda *contents, **changes: file.load(settings_for(*contents, **changes), 0)


@pytest.fixture
def refusal(read):
    """The one-line message with which the reader stops."""

    def message(*contents, **changes):
        with pytest.raises(UserError) as caught:
            read(*contents, **changes)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return message
