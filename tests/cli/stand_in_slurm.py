"""A stand-in for Slurm's commands, with the options and messages of its manual.

Run as a program it is one of them, and keeps the queue in a file. The jobs run in the test's own
process, while the command sleeps.
"""

import json
import os
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

FULL = (
    "sbatch: error: QOSMaxSubmitJobPerUserLimit\nsbatch: error: Batch job submission failed: "
    "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
)


@contextmanager
def state():
    path = Path(os.environ["STAND_IN_SLURM"])
    content = json.loads(path.read_text())
    yield content
    path.write_text(json.dumps(content))


def flags(words):
    return dict(word.lstrip("-").partition("=")[::2] for word in words if word.startswith("--"))


def sbatch(slurm, script):
    lines = Path(script).read_text().splitlines()
    options = flags(shlex.split(line)[1] for line in lines if line.startswith("#SBATCH"))
    span, _, throttle = options.get("array", "0-0%1").partition("%")
    size = int(span.partition("-")[2]) + 1
    if options.get("partition", "main") != "main":
        sys.exit("sbatch: error: Batch job submission failed: Invalid partition name specified")
    if size > slurm["max_array_size"]:
        sys.exit("sbatch: error: Batch job submission failed: Invalid job array specification")
    if len(slurm["queue"]) + size > slurm["submit_limit"]:
        sys.exit(FULL)
    array = slurm["last_id"] = slurm["last_id"] + 1
    folder = shlex.split(next(line for line in lines if line.startswith("srun")))[-1]
    job = {"array": array, "throttle": int(throttle), "folder": folder, "age": 0}
    job["cluster"] = options.get("clusters", "home").split(",")[-1]
    ids = [f"{array}_{task}" for task in range(size)] if "array" in options else [str(array)]
    slurm["queue"] |= dict.fromkeys(ids, job)
    slurm["submitted"] += size
    print(f"Submitted batch job {array}")


def squeue(slurm, *words):
    asked = flags(words).get("clusters")
    for cluster in (asked or "home").split(","):
        if "--noheader" not in words:
            print(f"CLUSTER: {cluster}\nJOBID" if asked else "JOBID")
        if "SQUEUE_PARTITION" not in os.environ:
            print(*(i for i, job in slurm["queue"].items() if job["cluster"] == cluster), sep="\n")


def scancel(slurm, *words):
    cluster = flags(words).get("clusters", "home")
    for job_id in words:
        if not slurm["deaf"] and slurm["queue"].get(job_id, {}).get("cluster") == cluster:
            del slurm["queue"][job_id]


if __name__ == "__main__":
    with state() as current:
        globals()[sys.argv[1]](current, *sys.argv[2:])
