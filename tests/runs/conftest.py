import pytest


@pytest.fixture
def without_figures(monkeypatch):
    """Drawing takes most of a small run's time."""
    for page in ("experiment.run_page", "report.kinds.run_page", "maps.folder.map_page"):
        monkeypatch.setattr(f"scevae_cli.{page}", lambda *_: "a page")
    monkeypatch.setattr("scevae_cli.report.sweep._images", lambda *_: {})
