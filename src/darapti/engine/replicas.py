"""Copies of a model on this machine's other GPUs, each in a process of its own.

The process that keeps the run does its share too, so a short job waits for no second copy.
"""

import os
import pickle
import subprocess
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Any

import cloudpickle

from darapti.engine.hardware import Machine, free_memory
from darapti.errors import UserError
from darapti.progress import note_once

Job = Callable[[Sequence[Any]], Iterable[Any]]
PATIENCE = 10.0
"""The seconds of work after which another copy is worth loading."""
_IDLE_SHARE = 0.9
# Not multiprocessing, which would run the user's script again. Nothing may print into the pipe.
_START = f"""import os, sys
sys.path[:], answers = sys.argv[1:], os.dup(1)
os.dup2(2, 1)
from {__name__} import serve
serve(answers)"""


def other_gpus(machine: Machine) -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    count, visible = len(machine.memories), os.environ.get("CUDA_VISIBLE_DEVICES")
    return (visible.split(",") if visible else list(map(str, range(count))))[1:count]


class Replicas:
    def __init__(self, machine: Machine) -> None:
        self._replicas = [_Replica(gpu, machine) for gpu in other_gpus(machine)]
        self._due = time.monotonic() + PATIENCE
        self.busy = False

    def map(self, job: Job, inputs: Sequence[Any], size: int) -> Iterator[Any]:
        """The results, as they come. A shard is a multiple of `size` inputs."""
        try:
            sent = cloudpickle.dumps(job)
        except (pickle.PicklingError, TypeError) as error:
            note_once(f"This job cannot be sent to another process ({error}), so it uses one GPU.")
            yield from job(inputs)
            return
        work, self.busy = _Work(sent, inputs, size, len(self._replicas) + 1), True
        try:
            shard = work.take()
            for replica in self._replicas:
                Thread(target=replica.help, args=(work, self._due), daemon=True).start()
            while shard:
                for result in job(shard):
                    yield result
                    yield from work.received(wait=False)
                shard = work.take()
            yield from work.received(wait=True)
        except BaseException:
            self.stop()
            raise
        finally:
            work.over.set()
            self.busy = False

    def stop(self) -> None:
        for replica in self._replicas:
            replica.stop()


class _Work:
    def __init__(self, job: bytes, inputs: Sequence[Any], size: int, takers: int) -> None:
        self.job, self.over = job, Event()
        self.results: SimpleQueue[list[Any] | Exception] = SimpleQueue()
        """One in each list. An empty list ends a shard."""
        self._left, self._size, self._takers = deque(inputs), size, takers
        self._lock, self._lent, self._returned = Lock(), 0, 0

    def take(self, *, lent: bool = False) -> list[Any]:
        """An equal part of what is left, so that shards are few and all end at about one time."""
        with self._lock:
            count = self._size * max(1, len(self._left) // (self._size * self._takers))
            shard = [self._left.popleft() for _ in range(min(count, len(self._left)))]
            self._lent += bool(lent and shard)
            return shard

    def received(self, *, wait: bool) -> Iterator[Any]:
        while not self.results.empty() or (wait and self._returned < self._lent):
            if isinstance(results := self.results.get(), Exception):
                raise results
            self._returned += not results
            yield from results


class _Replica:
    def __init__(self, gpu: str, machine: Machine) -> None:
        self._gpu, self._machine = gpu, machine
        self._process: subprocess.Popen[bytes] | None = None
        self._usable, self._helping, self._starting = True, Lock(), Lock()

    def help(self, work: _Work, due: float) -> None:
        if work.over.wait(due - time.monotonic()):
            return
        with self._helping:
            try:
                while self._ready() and (shard := work.take(lent=True)):
                    for result in self._ask(partial(_run, work.job, shard)):
                        work.results.put([result])
                    work.results.put([])
            except Exception as error:
                work.results.put(error)

    def _ready(self) -> bool:
        with self._starting:
            if self._process or not self._usable:
                return self._usable
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # Its notes would repeat ours.
                env=os.environ | {"CUDA_VISIBLE_DEVICES": self._gpu},
            )
        idle = False
        with suppress(UserError, RuntimeError):  # A GPU may admit only the process that it has.
            (idle,) = self._ask(partial(_is_idle, self._machine))
        if self._usable:
            state = "idle, and takes a copy" if idle else "busy or smaller, and takes no copy"
            note_once(f"GPU {self._gpu} is {state} of the model.")
        if not idle:
            self.stop()
        return self._usable

    def _ask(self, task: Callable[[], Iterable[Any]]) -> Iterator[Any]:
        process = self._process
        assert process and process.stdin and process.stdout
        try:
            cloudpickle.dump(task, process.stdin)
            process.stdin.flush()
            while isinstance(answer := pickle.load(process.stdout), list) and answer:
                yield from answer
        except (EOFError, OSError, pickle.UnpicklingError):
            raise UserError(
                f"The process on GPU {self._gpu} ended with status {process.wait()}. Run the same "
                "command to resume, or keep to one GPU with --device cuda:0."
            ) from None
        if answer:
            raise answer

    def stop(self) -> None:
        with self._starting:
            self._usable = False
            if self._process:
                self._process.kill()
                self._process.wait()


def _is_idle(machine: Machine) -> list[bool]:
    """Asked in the replica's own process, since to look at a GPU is to take some of it."""
    return [free_memory(machine.device) >= _IDLE_SHARE * machine.memories[0]]


def _run(job: bytes, shard: Sequence[Any]) -> Iterable[Any]:
    return pickle.loads(job)(shard)


def serve(descriptor: int) -> None:
    """A replica's life. It ends with its pipes, and so with the process that started it."""
    answers = os.fdopen(descriptor, "wb")

    def send(answer: list[Any] | Exception) -> None:
        answers.write(cloudpickle.dumps(answer))
        answers.flush()

    while True:
        task = pickle.load(sys.stdin.buffer)
        try:
            for result in task():
                send([result])
            send([])
        except Exception as error:
            error.add_note(traceback.format_exc())
            send(error)
