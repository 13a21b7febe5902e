"""Workers that die, on a real local cluster, with jobs that take no time."""

import os
import time
from threading import Timer

import dask
import pytest

import hydroke_torch as hk
from hydroke_torch.batch.cluster import DaskQueue, connected


@pytest.fixture(scope="module")
def client():
    """One worker. Dask is set to retire it at any death, as by default it does at two that are 15 s apart."""
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"}), connected(None, 1) as started:
        yield started


def outcomes_of(client, jobs, patience=60):
    outcomes = {}
    DaskQueue(client, outcomes.__setitem__, patience).run(range(len(jobs)), jobs.__getitem__)
    return outcomes


def test_a_lone_worker_that_is_killed_twice_goes_on(client, tmp_path):
    def dies_twice():
        deaths = len(list(tmp_path.iterdir()))
        if deaths < 2:
            (tmp_path / str(deaths)).touch()
            os._exit(1)
        return deaths

    assert outcomes_of(client, [dies_twice]) == {0: 2}


def test_only_the_job_that_kills_its_worker_fails(client):
    def kills():
        time.sleep(0.3)  # for the next job to be queued behind it
        os._exit(1)

    def times_out():
        raise TimeoutError("of its own")

    outcomes = outcomes_of(client, [kills, lambda: "queued", None, times_out])
    assert "died" in str(outcomes.pop(0)) and "of its own" in str(outcomes.pop(3))
    assert outcomes == {1: "queued"}


def test_a_scheduler_is_found_through_a_file_that_appears_late(client, tmp_path, monkeypatch):
    path = str(tmp_path / "scheduler.json")
    Timer(0.3, client.write_scheduler_file, [path]).start()
    with connected(path, 0) as second:
        assert second.scheduler.address == client.scheduler.address
    monkeypatch.setattr("hydroke_torch.batch.cluster.SCHEDULER_FILE_SECONDS", 0)
    with pytest.raises(hk.HydrokeError, match="No Dask scheduler wrote"), connected(f"{path}.json", 0):
        pass


def test_workers_that_never_come_back_end_in_a_message():
    with (
        connected(None, 0) as deserted,
        pytest.raises(hk.HydrokeError, match="none came back.*run this again"),
    ):
        outcomes_of(deserted, [lambda: None], patience=0.5)
