"""A real Ray instance, on loopback."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
import ray
import tiny

import darapti
from darapti.engine.cluster import Cluster
from darapti.runs.folder import Folder

FORMS = "AAA-1,AAI-2,AAI-1,AAI-3,AAI-1+minor,AAI-1+middle,AAI-3+minor,AAI-3+middle"


@pytest.fixture(scope="module", autouse=True)
def cluster():
    Cluster("local", "cpu", None, 1).machine()
    yield
    ray.shutdown()


def assert_same_rows(*runs):
    one, other = (
        pd.json_normalize(Folder(run.path).rows()).sort_values("id", ignore_index=True)
        for run in runs
    )
    pd.testing.assert_frame_equal(one, other, check_like=True, atol=1e-4)


def test_a_killed_worker_changes_no_row_and_each_worker_loads_once(hybrid, terms, tmp_path):
    driver, log, killed = os.getpid(), tmp_path / "log", tmp_path / "killed"

    def watch(activations):
        """It runs in every pass, and so tells which process has which model."""
        if os.getpid() != driver:
            from darapti.asking.weights import _ON_WORKER

            (model,) = (m for weights in _ON_WORKER.values() for m in weights._loaded.values())
            with log.open("a") as stream:
                stream.write(
                    f"{os.getpid()} {model.__dict__.setdefault('tag', os.urandom(4).hex())}\n"
                )
            if len(log.read_text().splitlines()) >= 3 and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return activations

    options = {"terms": terms, "triplets": 8, "forms": "controls", "prefill": ""}
    with darapti.intervene("blocks.0.hook_resid_post", watch, name="watch"):
        local = darapti.probe(hybrid, out="local", contrasts="existence", **options)
        spread = darapti.evaluate(
            hybrid, out="ray", sites="resid", ray="local", workers=2, **options
        )
    assert_same_rows(local, spread)
    seen = set(log.read_text().splitlines())
    assert killed.exists() and len(seen) == len({line.split()[0] for line in seen}) >= 2
    shards = [
        sorted(f.name for f in Path(out, "activations/float32").iterdir())
        for out in ("local", "ray")
    ]
    assert shards[0] == shards[1]


def test_generation_patching_and_steering_give_the_rows_of_a_local_run(hybrid, terms):
    options = {"terms": terms, "triplets": 1, "forms": FORMS}
    probing = {"triplets": 8, "forms": tiny.TAUGHT, "contrasts": "existence", "prefill": ""}
    probed = darapti.probe(hybrid, terms=terms, **probing)
    thinking = f"{hybrid}:thinking"
    for verb, own in ((darapti.patch, {}), (darapti.steer, {"direction": probed, "random": 2})):
        own |= options | {"max_tokens": 4}
        assert_same_rows(
            verb(thinking, **own), verb(thinking, ray="local", out=verb.__name__, **own)
        )


def test_a_local_instance_listens_on_loopback_alone():
    sockets = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # Ray retires idle workers.
            sockets += child.net_connections()
    addresses = {c.laddr.ip.removeprefix("::ffff:") for c in sockets if c.status == "LISTEN"}
    assert addresses and addresses <= {"127.0.0.1", "::1"}


def test_too_many_workers_are_refused(hybrid, refusal):
    assert "has room for" in refusal("evaluate", hybrid, "--ray", "local", "--workers", 9999)
