"""A checkpoint's weights: where they run, and when they are loaded."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from darapti.engine.checkpoint import Checkpoint
from darapti.engine.cluster import Cluster, Pool
from darapti.engine.hardware import Hardware, Machine
from darapti.engine.memory import release_memory
from darapti.engine.model import Model
from darapti.engine.names import ModelName
from darapti.engine.replicas import Replicas, other_gpus
from darapti.engine.sites import Sites
from darapti.errors import UserError
from darapti.progress import note_once

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Weights:
    checkpoint: Checkpoint
    device: str
    dtype: str
    cluster: Cluster | None = None
    copies: bool = False
    """Whether idle GPUs may take copies."""
    _loaded: dict[Hardware, Model] = field(default_factory=dict)
    _pool: Pool | None = None
    _replicas: Replicas | None = None

    @cached_property
    def sites(self) -> Sites:
        return Sites(self.checkpoint.skeleton)

    @cached_property
    def machine(self) -> Machine:
        return self.cluster.machine() if self.cluster else Machine.find(self.device)

    def hardware(self, *, generates: bool) -> Hardware:
        return Hardware.choose(self.checkpoint, self.machine, self.dtype, generates=generates)

    def model(self, *, generates: bool) -> Model:
        """Loaded when first needed. Another dtype takes its place."""
        hardware = self.hardware(generates=generates)
        if hardware not in self._loaded:
            self.unload()
            self._loaded[hardware] = Model.load(self.checkpoint, hardware)
        return self._loaded[hardware]

    def map(
        self, job: Callable[[Sequence[T]], Iterable[R]], inputs: Sequence[T], size: int
    ) -> Iterator[R]:
        if self.cluster and inputs:
            self._pool = self._pool or self.cluster.start()
            return self._pool.map(job, (inputs[i : i + size] for i in range(0, len(inputs), size)))
        others = len(inputs) > size and other_gpus(self.machine)
        spare = others and not self.hardware(generates=True).shares
        if spare and not self.copies:
            note_once("Under an edit of your own, one GPU is used. With --ray, all are.")
        elif spare:
            self._replicas = self._replicas or Replicas(self.machine)
            if not self._replicas.busy:
                return self._replicas.map(job, inputs, size)
        return iter(job(inputs) if inputs else ())

    def unload(self) -> None:
        if self._replicas and not self._replicas.busy:  # A job may unload this process's copy.
            self._replicas.stop()
            self._replicas = None
        if self._pool:
            self._pool.stop()
            self._pool = None
        if self._loaded:
            self._loaded.clear()
            release_memory()

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the checkpoint's name, and keeps the one copy that it makes from that."""
        checkpoint = self.checkpoint
        name = str(Path(checkpoint.name).resolve()) if checkpoint.local else checkpoint.name
        return _on_worker, (ModelName(name, checkpoint.revision), self.machine, self.dtype)


_ON_WORKER: dict[ModelName, Weights] = {}


def _on_worker(name: ModelName, machine: Machine, dtype: str) -> Weights:
    if name not in _ON_WORKER:
        checkpoint = Checkpoint.find(name)
        if checkpoint.revision != name.revision:
            raise UserError(f"A worker has other files at {name.name}. Use a shared file system.")
        _ON_WORKER[name] = Weights(checkpoint, machine.device, dtype)
        _ON_WORKER[name].machine = machine  # The driver's, so that all choose one dtype.
    return _ON_WORKER[name]
