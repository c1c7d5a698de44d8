import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from scevae_cli.models.neural import cpu, gpu
from scevae_cli.models.neural.networks import Networks
from scevae_cli.models.neural.training import Adam, back_end
from tests.models.neural.reference import run_group

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
READS = np.array([[1, 1, 1, 1], [0, 0, 1, 0], [1, 0, 0, 1]], dtype=bool)
OWNERS = np.array([0, 0, 2, 1, 0, 2, 1])


def example(hidden=32, layers=2, fits=2, sequences=1, steps=100, gain=2.0):
    networks, rng = Networks(READS, OWNERS, hidden, layers), np.random.default_rng(0)
    weights = zip(*(networks.initial_weights(rng) for _ in range(fits)), strict=True)
    inputs = rng.standard_normal((fits, sequences, READS.shape[1], steps), np.float32)
    return networks, [inputs, *(gain * np.stack(arrays) for arrays in weights)]


def value_and_gradients(run, arrays, **placement):
    tensors = [torch.tensor(array, requires_grad=True, **placement) for array in arrays]
    outputs = run(*tensors)
    slopes = np.random.default_rng(1).standard_normal(outputs.shape)
    gradients = torch.autograd.grad(outputs, tensors, torch.tensor(slopes).to(outputs))
    return [result.detach().cpu().numpy() for result in (outputs, *gradients)]


def assert_matches_lstm(make_run, device="cpu", **sizes):
    networks, arrays = example(**sizes)
    found = value_and_gradients(make_run(networks, torch.device(device)), arrays, device=device)
    expected = value_and_gradients(partial(run_group, networks), arrays, dtype=torch.float64)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5 * abs(theirs).max(), rtol=0)
    for gradient, weights in zip(found[2:], arrays[1:], strict=True):
        assert not gradient[weights == 0].any()  # so that padding stays zero


loop = partial(gpu.Run, scan=gpu.loop_scan)


@pytest.mark.parametrize(
    ("make_run", "device"),
    [
        (back_end, "cpu"),
        (loop, "cpu"),
        pytest.param(back_end, "cuda", marks=needs_gpu),
        pytest.param(loop, "cuda", marks=needs_gpu),
    ],
)
@pytest.mark.parametrize("sizes", [{}, {"hidden": 70, "layers": 1, "sequences": 3, "steps": 7}])
def test_same_function_and_gradients_as_lstm(make_run, device, sizes):
    assert_matches_lstm(make_run, device, **sizes)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    hidden=st.integers(1, 128),
    layers=st.integers(1, 4),
    sequences=st.integers(1, 3),
    steps=st.integers(1, 13),
)
def test_compiled_path_matches_lstm_at_any_size(**sizes):
    assert_matches_lstm(back_end, **sizes)


def test_saturated_gates_stay_exact_and_nan_passes_through():
    networks, (inputs, cells, heads) = example(layers=1, steps=5)
    inputs[0] *= 1e12
    inputs[1, 0, 0, 3] = np.nan
    tensors = [torch.tensor(array) for array in (inputs, cells, heads)]
    found = cpu.run(networks, *tensors)
    np.testing.assert_allclose(found[0], run_group(networks, *tensors)[0], atol=1e-5)
    assert found[1, 0, 0].isnan().tolist() == [False, False, False, True, True]


def test_predictor_carries_its_state_across_chunks():
    networks, arrays = example(fits=1, steps=600)
    expected = run_group(networks, *map(torch.tensor, arrays))[0, 0, OWNERS == 2]
    found = cpu.Predictor(networks, 2, arrays[1][0], arrays[2][0])(arrays[0][0, 0])
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("step", [0, 1, 255, 256, 299])
def test_a_branch_is_a_rerun_with_one_step_replaced(step):
    networks, (inputs, cells, heads) = example(fits=1, sequences=2, steps=300)
    predictor, (past, present) = cpu.Predictor(networks, 0, cells[0], heads[0]), inputs[0]
    spliced = np.where(np.arange(300) == step, present, past)
    found = predictor.branch(past, present)[:, step]
    np.testing.assert_allclose(found, predictor(spliced)[:, step], atol=1e-6)


def test_adam_is_pytorchs():
    ours, theirs = (torch.linspace(-1, 1, 50, requires_grad=True) for _ in range(2))
    optimiser, reference = (
        Adam([ours], 0.01, 0.1),
        torch.optim.Adam([theirs], 0.01, weight_decay=0.1),
    )
    for gradient in torch.randn(5, 50, generator=torch.Generator().manual_seed(0)):
        theirs.grad = gradient
        optimiser.step([gradient])
        reference.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("compiler", [True, False])
def test_triton_is_used_only_if_it_launches(monkeypatch, caplog, compiler):
    def triton_scan(drive, recurrent):
        if not compiler:
            raise RuntimeError("Failed to find C compiler. Please specify via CC")
        return gpu.loop_scan(drive, recurrent)

    module = SimpleNamespace(triton_scan=triton_scan)
    monkeypatch.setitem(sys.modules, "scevae_cli.models.neural.triton_scan", module)
    monkeypatch.setattr(gpu, "_has_triton", lambda device: True)
    chosen = gpu._fastest_scan.__wrapped__(torch.device("cpu"), 32)
    assert chosen is (triton_scan if compiler else gpu.loop_scan)
    assert ("C compiler" in caplog.text and "standard torch" in caplog.text) != compiler
