from types import SimpleNamespace

import pytest
import yaml

from scevae_cli.cli import cluster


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


def test_a_job_counts_as_lost_once_the_queue_has_thrice_not_listed_it(tmp_path, monkeypatch):
    answers = iter([(0, "7_0 7_1"), (0, "7_0"), (1, ""), (0, "7_0"), (0, "7_0")])

    def squeue(*_, **__):
        status, listing = next(answers)
        return SimpleNamespace(returncode=status, stdout=listing)

    monkeypatch.setattr(cluster.subprocess, "run", squeue)
    monkeypatch.setattr(cluster, "_QUEUE_SECONDS", 0)
    job = SimpleNamespace(job_id="7_1", paths=SimpleNamespace(result_pickle=tmp_path / "absent"))
    queue = cluster._Queue()
    assert [queue.has_ended(job) for _ in range(5)] == [False] * 4 + [True]
