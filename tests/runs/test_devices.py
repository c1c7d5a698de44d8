import pytest

from scevae_cli.runs import devices
from scevae_cli.settings import defaults, option_values, run_settings


@pytest.mark.parametrize(
    ("model", "asked", "chosen"),
    [
        ("paper", "auto", "cuda:0"),
        ("structured", "auto", "cpu"),
        ("structured", "cuda", "cpu"),
        ("regression", "cuda", "cpu"),
    ],
)
def test_each_model_gets_its_device_where_there_is_a_gpu(monkeypatch, model, asked, chosen):
    monkeypatch.setattr(devices, "gpu_count", lambda: 1)
    choices = {"dataset": "synthetic_linear", "intervention": "knockoff", "model": model}
    groups = {group: option_values(group, choice) for group, choice in choices.items()}
    assert devices.device_for(run_settings({**defaults(), **groups, "device": asked})) == chosen
