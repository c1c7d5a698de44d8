import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from scevae_cli.models.structured.smoother import Sites, smooth, smooth_by_reduction

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def random_sites(steps, width, window, seed=0):
    rng, size = np.random.default_rng(seed), width * window
    roots = rng.normal(size=(2, steps, size, size))
    return roots @ roots.mT + 0.1 * np.eye(size), rng.normal(size=(2, steps, size))


def dense(precisions, shifts, width):
    steps, size = shifts.shape
    windows = [slice(t * width, t * width + size) for t in range(steps)]
    precision, shift = np.zeros((windows[-1].stop,) * 2), np.zeros(windows[-1].stop)
    for window, site_precision, site_shift in zip(windows, precisions, shifts, strict=True):
        precision[window, window] += site_precision
        shift[window] += site_shift
    covariance = np.linalg.inv(precision)
    means = [(covariance @ shift)[window] for window in windows]
    return means, [covariance[w, w] for w in windows], np.linalg.slogdet(precision)[1]


def assert_matches_dense(back_end, steps, width, window, device="cpu"):
    arrays = random_sites(steps, width, window)
    found = back_end(Sites(*(torch.tensor(a, device=device) for a in arrays)), width)
    for problem in range(2):
        expected = dense(arrays[0][problem], arrays[1][problem], width)
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours[problem].cpu(), theirs, atol=1e-8)


@pytest.mark.parametrize("back_end", [smooth, smooth_by_reduction])
@settings(derandomize=True, deadline=None, max_examples=40)
@given(steps=st.integers(1, 40), width=st.integers(1, 3), window=st.integers(2, 5))
def test_moments_match_a_dense_inverse(back_end, steps, width, window):
    assert_matches_dense(back_end, steps, width, window)


@needs_gpu
def test_moments_match_a_dense_inverse_on_cuda():
    assert_matches_dense(smooth, 101, 2, 3, "cuda")


@pytest.mark.parametrize("back_end", [smooth, smooth_by_reduction])
def test_an_improper_chain_spoils_only_its_own_problem(back_end):
    precision, shift = map(torch.tensor, random_sites(9, 1, 3))
    precision[0, 4] -= 100 * torch.eye(3)
    assert back_end(Sites(precision, shift), 1).log_determinant.isnan().tolist() == [True, False]
