"""What Slurm has in its queue, by squeue, which unlike sacct needs no accounting database."""

import getpass
import os
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from scevae_cli.errors import UserError

_SECONDS_TO_ANSWER = 120


class NoAnswer(UserError):
    """The scheduler is busy or down, which says nothing about any job."""


class Queue:
    """The user's jobs, on whichever clusters sbatch is told to submit to."""

    def __init__(self, sbatch_options: Mapping[str, Any]) -> None:
        # In sbatch's order: its variables go before a script's options, which it lets abbreviate.
        named = [os.environ.get(name) for name in ("SBATCH_CLUSTERS", "SLURM_CLUSTERS")]
        named += [sbatch_options.get(name) for name in ("clusters", "cluster")]
        self._clusters = str(next(filter(None, named), ""))
        self._cluster_of: dict[str, str] = {}

    def ask(self) -> set[str]:
        """The jobs that wait, run or are being cleared away, an array's one by one."""
        # With the headers, which name each cluster.
        flags = ["--all", "--array", "--format=%i", f"--user={getpass.getuser()}"]
        cluster, self._cluster_of = self._clusters, {}
        for line in _call("squeue", self._clusters, *flags).splitlines():
            if line.startswith("CLUSTER:"):
                cluster = line.split()[-1]
            elif line.strip() != "JOBID":
                self._cluster_of.update(dict.fromkeys(line.split(), cluster))
        return set(self._cluster_of)

    def cancel(self, job_ids: Iterable[str]) -> None:
        """scancel takes one cluster at a time, so the queue is asked where the jobs are."""
        by_cluster = defaultdict(list)
        several = "," in self._clusters or self._clusters == "all"
        listed = self.ask() if several else None
        for job_id in job_ids:
            if listed is None or job_id in listed:
                by_cluster[self._cluster_of.get(job_id, self._clusters)].append(job_id)
        for cluster, ids in by_cluster.items():
            _call("scancel", cluster, *ids)


def _call(program: str, clusters: str, *arguments: str) -> str:
    where = [f"--clusters={clusters}"] if clusters else []
    # A user's defaults, such as SQUEUE_PARTITION, would hide jobs.
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    command = [program, *where, *arguments]
    try:
        done = subprocess.run(
            command, env=plain, capture_output=True, text=True, timeout=_SECONDS_TO_ANSWER
        )
    except subprocess.TimeoutExpired as error:
        raise NoAnswer(f"{program} gave no answer; try again later") from error
    if done.returncode:
        raise NoAnswer(f"{program} failed ({' '.join(done.stderr.split())}); try again later")
    return done.stdout
