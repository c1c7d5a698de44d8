import pytest

from scevae_cli.errors import UserError
from scevae_cli.reproduce.plan import changes_results, overrides_by_experiment, requested


def test_an_override_goes_only_where_it_fits():
    slurm, length, path = "hydra/launcher=slurm", "dataset.length=300", "dataset.path=a=b.csv"
    taken = overrides_by_experiment([slurm, length, path, "model.latent_dim=1,5"])
    assert taken["table1"] == [slurm, length]
    assert taken["table2"] == [slurm, path]
    assert taken["fig6"] == [slurm, length, "model.latent_dim=1,5"]
    assert list(filter(changes_results, [slurm, length, path])) == [length]


def test_choice_narrows_a_sweep_and_later_overrides_beat_the_preset():
    taken = overrides_by_experiment(["+experiment/size=quick", "model=regression", "seed=7"])
    assert taken["table1"] == ["seed=7", "dataset.length=200", "model=regression"]
    assert taken["fig3"] == ["seed=7", "dataset.length=200", "model.steps=20"]


@pytest.mark.parametrize(
    "override",
    ["model.stepz=3", "model.steps=10,20", "dataset=file", "hydra.sweep.dir=x", "experiment=fig6"],
)
def test_override_that_fits_nowhere_is_refused(override):
    with pytest.raises(UserError, match=override.partition("=")[0]):
        overrides_by_experiment([override])


def test_names_default_to_all_and_are_checked():
    assert requested([]) == ["table1", "table2", "fig3", "fig4", "fig5", "fig6"]
    with pytest.raises(UserError, match="table3 is unknown"):
        requested(["table3"])
