import pytest

from scevae_cli.runs import identity as module
from scevae_cli.runs.identity import difference, identity
from scevae_cli.settings import defaults, option_values, run_settings


def record(**changes):
    choices = {"dataset": "synthetic_nonlinear", "intervention": "shift", "model": "regression"}
    groups = {group: option_values(group, choice) for group, choice in choices.items()}
    return identity(run_settings({**defaults(), **groups, **changes}))


@pytest.fixture
def later_release(monkeypatch):
    """Call it to make 0.1 the default of `fdr`."""
    changed = {**module._defaults_today(), "fdr": 0.1}
    return lambda: monkeypatch.setattr(module, "_defaults_today", lambda: changed)


def test_a_difference_names_the_setting():
    assert difference(record(), record(device="cpu")) == ""
    assert difference(record(seed=1), record(seed=2)) == "seed is 1 there and 2 here"


@pytest.mark.parametrize("format_1", [False, True])
def test_a_default_may_change_but_not_a_choice(later_release, format_1):
    usual, chosen = record(), record(fdr=0.2)
    if format_1:
        del usual["chosen"], chosen["chosen"]
    later_release()
    assert difference(usual, record(fdr=0.1)) == difference(usual, record(fdr=0.05)) == ""
    assert difference(usual, record(fdr=0.2))
    assert difference(chosen, record(fdr=0.1))


def test_an_earlier_default_that_is_chosen_today_is_a_choice(later_release):
    later_release()
    assert difference(record(fdr=0.05), record(fdr=0.1))


def test_a_new_setting_agrees_only_at_its_default():
    earlier = record()
    del earlier["fdr"], earlier["model"]["cause_lags"]
    assert difference(earlier, record()) == ""
    assert difference(earlier, record(fdr=0.2)) == "fdr is absent there and 0.2 here"
