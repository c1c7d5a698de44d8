"""The pace of large sweeps, against a scheduler that is only counters."""

from collections import Counter

import pytest

from scevae_cli.cli import slurm
from scevae_cli.cli.slurm_queue import NoAnswer
from tests.cli.stand_in_slurm import FULL


class Site:
    """Both the queue and the submissions. A job takes 5 to 24 seconds."""

    def __init__(self, parallelism, submit_limit=500, max_array_size=1001):
        self.parallelism, self.limit, self.largest = parallelism, submit_limit, max_array_size
        self.queue, self.numbers, self.results = {}, {}, set()
        self.now = self.calls = self.most_at_once = 0
        self.others_until = self.silent_until = 0

    def submit(self, numbers):
        self.calls += 1
        if len(numbers) > self.largest:
            raise slurm.Refused("Batch job submission failed: Invalid job array specification")
        if len(self.queue) + len(numbers) > self.limit or self.now < self.others_until:
            raise slurm.Refused(FULL)
        ids = {f"{self.calls}_{task}": number for task, number in enumerate(numbers)}
        self.numbers |= ids
        self.queue |= {job_id: 5 + number % 20 for job_id, number in ids.items()}
        return list(ids)

    def sleep(self, _):
        self.now += 1
        assert self.now < 10_000, "it waits for ever"
        running = Counter()
        for job_id in list(self.queue):
            if running[array := job_id.partition("_")[0]] < self.parallelism:
                running[array] += 1
                self.queue[job_id] -= 1
                if not self.queue[job_id]:
                    del self.queue[job_id]
                    self.results.add(job_id)
        self.most_at_once = max(self.most_at_once, running.total())

    def ask(self):
        if 0 < self.now < self.silent_until:
            raise NoAnswer("squeue failed")
        return set(self.queue)

    def cancel(self, job_ids):
        assert not job_ids

    def number_of(self, job_id):
        return self.numbers[job_id]

    def has_result(self, job_id):
        return job_id in self.results

    outcome = has_result


@pytest.fixture
def feed(monkeypatch):
    def run(site, count):
        monkeypatch.setattr(slurm.time, "sleep", site.sleep)
        outcomes = slurm.Feeder(site, site, site.parallelism).run(count, set, lambda _: None)
        assert sorted(outcomes) == [(number, True) for number in range(count)]

    return run


@pytest.mark.parametrize(("parallelism", "array_size"), [(256, 1001), (256, 100), (2000, 1001)])
def test_10000_jobs_finish_under_a_submit_limit_of_500(feed, parallelism, array_size):
    site = Site(parallelism, max_array_size=array_size)
    feed(site, 10_000)
    assert len(site.numbers) == 10_000
    assert 0.9 * min(parallelism, 500) < site.most_at_once <= parallelism
    assert site.calls < 500


def test_a_sweep_that_fits_one_array_goes_on_without_the_command(feed):
    site = Site(parallelism=10)
    feed(site, 400)
    assert (site.calls, site.most_at_once) == (1, 10)


def test_it_waits_while_the_users_other_jobs_fill_the_queue(feed, caplog):
    site = Site(parallelism=10)
    site.others_until = 100
    feed(site, 50)
    assert caplog.text.count("waiting for room") == 1


def test_a_silent_scheduler_kills_no_job(feed):
    site = Site(parallelism=1)
    site.silent_until = 200
    feed(site, 30)
    assert len(site.numbers) == 30


def test_a_job_that_the_earlier_command_cancelled_is_submitted_again(feed):
    site = Site(parallelism=10)
    [job_id] = site.submit([0])
    site.has_result = lambda each: each != job_id and each in site.results
    feed(site, 2)
    assert sorted(site.numbers.values()) == [0, 0, 1]
