"""Idle GPUs take copies of the model. Here the CPU stands in for each of two."""

import os
import time

import pandas as pd
import psutil
import pytest

import darapti
from darapti.engine import replicas
from darapti.engine.hardware import Machine
from darapti.engine.replicas import Replicas
from darapti.runs.folder import Folder

TWO = Machine("cpu", (10**9,) * 2)


def replica_processes():
    return [p for p in psutil.Process().children() if "serve(answers)" in " ".join(p.cmdline())]


@pytest.fixture
def at_once(monkeypatch):
    """The process that keeps the run takes no second shard until a replica has taken one."""
    monkeypatch.setattr(replicas, "PATIENCE", 0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3,9")
    take, asked = replicas._Work.take, set()

    def taking_turns(work, *, lent=False):
        while not lent and work in asked and not work._lent and work.results.empty():
            time.sleep(0.05)
        asked.add(work)
        return take(work, lent=lent)

    monkeypatch.setattr(replicas._Work, "take", taking_turns)


def test_two_copies_give_the_rows_of_one(hybrid, terms, at_once, monkeypatch, capsys):
    options = {"terms": terms, "triplets": 5, "forms": "controls", "prefill": ""}
    alone = darapti.evaluate(hybrid, out="alone", **options)
    monkeypatch.setattr(Machine, "find", lambda _: TWO)
    shared = darapti.evaluate(hybrid, out="shared", **options)
    one, other = (
        pd.json_normalize(Folder(run.path).rows()).sort_values("id", ignore_index=True)
        for run in (alone, shared)
    )
    pd.testing.assert_frame_equal(one, other, atol=1e-4)
    assert "GPU 3 is idle" in capsys.readouterr().err
    assert not replica_processes()


def test_a_replica_has_its_own_gpu_and_its_death_is_an_error(at_once):
    pool, home = Replicas(TWO), os.getpid()

    def where(shard):
        print("Text that must stay out of the pipe.")
        return [(i, os.environ["CUDA_VISIBLE_DEVICES"]) for i in shard]

    found = sorted(pool.map(where, range(9), 2))
    assert [i for i, _ in found] == list(range(9))
    assert {gpus for _, gpus in found} == {"5,3,9", "3"}
    with pytest.raises(darapti.UserError, match="GPU 3 ended with status 7"):
        list(pool.map(lambda shard: shard if os.getpid() == home else os._exit(7), range(9), 2))
    assert not replica_processes()


def test_a_gpu_without_room_is_left_alone(monkeypatch, capsys):
    monkeypatch.setattr(replicas, "PATIENCE", 0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,8")
    monkeypatch.setattr(replicas, "_START", "input()")
    monkeypatch.setattr(replicas._Replica, "_ask", lambda _, task: task())
    pool = Replicas(Machine("cpu", (10**15,) * 2))

    def slow(shard):
        while pool._replicas[0]._usable:
            time.sleep(0.05)
        return [os.getpid() for _ in shard]

    monkeypatch.setattr(replicas.cloudpickle, "dumps", lambda job: b"")
    assert list(pool.map(slow, range(4), 1)) == [os.getpid()] * 4
    assert "GPU 8 is busy or smaller" in capsys.readouterr().err


def test_a_short_job_starts_no_replica():
    assert list(Replicas(TWO).map(list, range(9), 2)) == list(range(9))
    assert not replica_processes()
