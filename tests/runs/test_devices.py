import os
from unittest.mock import patch

import pytest

from scevae_cli.errors import UserError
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
    monkeypatch.setattr(devices, "_fault", lambda index: "")
    choices = {"dataset": "synthetic_linear", "intervention": "knockoff", "model": model}
    groups = {group: option_values(group, choice) for group, choice in choices.items()}
    assert devices.device_for(run_settings({**defaults(), **groups, "device": asked})) == chosen


def paper_on(device):
    choices = {"dataset": "synthetic_linear", "intervention": "knockoff", "model": "paper"}
    groups = {group: option_values(group, choice) for group, choice in choices.items()}
    return run_settings({**defaults(), **groups, "device": device})


@pytest.fixture
def fresh_environment():
    """What is known of each GPU is kept in variables."""
    with patch.dict(os.environ):
        for name in [name for name in os.environ if name.startswith("SCEVAE_GPU")]:
            del os.environ[name]
        yield


def test_a_gpu_that_torch_sees_and_cannot_use_is_passed_over(
    monkeypatch, caplog, fresh_environment
):
    monkeypatch.setattr(devices, "gpu_count", lambda: 1)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # so that the launch fails on any machine
    assert [devices.device_for(paper_on("auto")) for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count("so fits run on cpu") == 1
    with pytest.raises(UserError, match=r"cannot use device=cuda \(.+\); install"):
        devices.device_for(paper_on("cuda"))


def test_each_gpu_is_tried_once_until_one_works(monkeypatch, fresh_environment):
    faults = {"cuda:0": "no kernel image is available", "cuda:1": ""}
    monkeypatch.setattr(devices, "gpu_count", lambda: 3)
    monkeypatch.setattr(devices, "launch_fault", faults.pop)
    assert [devices.device_for(paper_on("auto")) for _ in range(2)] == ["cuda:1", "cuda:1"]


def test_the_trial_passes_on_a_device_that_works():
    assert devices.launch_fault("cpu") == ""
