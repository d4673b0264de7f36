"""Run jobs on Ray workers. They compute, and the process that started them keeps the run."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from darapti.engine.hardware import Machine
from darapti.errors import UserError

_RETRIES = 3


@dataclass(frozen=True)
class Cluster:
    address: str
    """`local`, `auto` or a head node's address."""
    device: str
    workers: int | None
    gpus: int
    """For each worker."""

    def _connect(self) -> Any:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise UserError("--ray needs Ray. Install darapti with its `ray` extra.") from None
        if not ray.is_initialized():
            own = {}
            if self.address == "local":
                # Whoever reaches Ray's ports can run code. This keeps them on loopback.
                os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
                ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
                own = {"include_dashboard": False}
            try:
                ray.init(
                    self.address,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                    **own,
                )
            except (ConnectionError, ValueError) as error:
                raise UserError(f"No Ray cluster answers at {self.address}: {error}") from None
        return ray

    def _shares(self) -> tuple[int, dict[str, int]]:
        """How many workers, and what each holds: GPUs if there are any, or else a node's CPUs."""
        nodes = [node["Resources"] for node in self._connect().nodes() if node["Alive"]]
        kind = "GPU" if self.device != "cpu" and any("GPU" in node for node in nodes) else "CPU"
        sizes = [int(node[kind]) for node in nodes if node.get(kind, 0) >= 1]
        each = self.gpus
        if kind == "CPU" and sizes:
            each = max(1, min(sizes) // -(-(self.workers or 1) // len(sizes)))
        most = sum(size // each for size in sizes)
        if most < (self.workers or 1):
            raise UserError(
                f"The cluster has room for {most} workers of {each} {kind}s each. "
                "Lower --workers or --gpus."
            )
        return self.workers or most, {f"num_{kind.lower()}s": each}

    @cache  # noqa: B019
    def machine(self) -> Machine:
        """What a worker has."""
        ray = self._connect()
        task = ray.remote(lambda device: Machine.find(device)).options(**self._shares()[1])
        return _result(ray, task.remote(self.device))

    def start(self) -> "Pool":
        ray, (count, resources) = self._connect(), self._shares()
        worker = ray.remote(max_restarts=_RETRIES, max_task_retries=_RETRIES, **resources)(_Worker)
        return Pool(ray, [worker.remote() for _ in range(count)])


class _Worker:
    """Its process keeps each model that a job loads."""

    def run(self, job: Callable[[Any], Iterable[Any]], shard: Any) -> list[Any]:
        return list(job(shard))


@dataclass(frozen=True)
class Pool:
    ray: Any
    workers: Sequence[Any]

    def map(self, job: Callable[[Any], Iterable[Any]], shards: Iterable[Any]) -> Iterator[Any]:
        """The results of each shard, as it finishes. A worker that dies starts its shard again."""
        waiting, running = iter(shards), {}
        idle = list(self.workers)
        while True:
            for shard in islice(waiting, len(idle)):
                worker = idle.pop()
                running[worker.run.remote(job, shard)] = worker
            if not running:
                return
            (finished,), _ = self.ray.wait(list(running))
            idle.append(running.pop(finished))
            yield from _result(self.ray, finished)

    def stop(self) -> None:
        for worker in self.workers:
            self.ray.kill(worker)


def _result(ray: Any, task: Any) -> Any:
    try:
        return ray.get(task)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError | OSError):
            raise error.cause from None
        raise
    except ray.exceptions.RayError as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"A Ray worker keeps failing ({cause}). Run the same command to resume."
        ) from None
