import pytest
import yaml


@pytest.mark.parametrize(("launcher", "gres"), [("slurm", None), ("slurm_gpu", "gpu:1")])
def test_the_ready_configs_are_requeuing_slurm_launchers(scevae, launcher, gres):
    shown = scevae("run", f"hydra/launcher={launcher}", "--cfg", "hydra", "-p", "hydra.launcher")
    config = yaml.safe_load(shown.stdout)
    assert config["_target_"].endswith("SlurmLauncher")
    assert (config["gres"], config["max_num_timeout"]) == (gres, 3)


def test_slurm_never_falls_back_on_this_machine(scevae, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = scevae("run", "hydra/launcher=slurm", "model=regression")
    assert done.returncode == 2
    assert "login node" in done.stderr
    assert not list(tmp_path.iterdir())
