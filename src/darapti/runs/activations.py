"""Activations on disk: safetensors shards that are written once and read one site at a time."""

import json
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from darapti.errors import UserError
from darapti.files import write_whole
from darapti.rows import digest

Array = NDArray[np.float32]


def key(site: str, position: str) -> str:
    return f"{site}|{position}"


@lru_cache(maxsize=64)
def _without(keys: frozenset[str], held: tuple[frozenset[str], ...]) -> frozenset[str]:
    """Cached so that many items share one answer, and not a copy each."""
    return keys.difference(*held)


class Activations:
    """A shard holds some items, and for each of its keys a tensor [item, ...]."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._shards: dict[str, list[tuple[Path, frozenset[str], int]]] = defaultdict(list)
        for file in sorted(path.glob("*.safetensors")):
            try:
                with safe_open(file, "np") as shard:
                    self._index(file, json.loads(shard.metadata()["ids"]), shard.keys())
            except SafetensorError:
                raise UserError(f"{file} is damaged. Delete it and run again.") from None

    def _index(self, file: Path, ids: Sequence[str], keys: Sequence[str]) -> None:
        held = frozenset(keys)
        for row, id in enumerate(ids):
            self._shards[id].append((file, held, row))

    def lacks(self, id: str, keys: frozenset[str]) -> frozenset[str]:
        return _without(keys, tuple(held for _, held, _ in self._shards.get(id, ())))

    def keys(self) -> set[str]:
        return set().union(*{held for places in self._shards.values() for _, held, _ in places})

    def ids(self, name: str) -> list[str]:
        """Of the items that hold a key."""
        return [id for id, places in self._shards.items() if any(name in p[1] for p in places)]

    def require_room(self, size: int) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(self.path).free) < 1.05 * size:
            raise UserError(
                f"The activations need {size / 1e9:.1f} GB and {self.path} has {free / 1e9:.1f} GB "
                "free. Ask for fewer items, sites or positions, or choose another --out."
            )

    def write(self, ids: Sequence[str], tensors: Mapping[str, Array]) -> None:
        file = self.path / f"{digest([ids, sorted(tensors)])}.safetensors"
        contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
        write_whole(file, save(contiguous, metadata={"ids": json.dumps(ids)}))
        self._index(file, ids, list(tensors))

    def read(self, name: str, ids: Sequence[str]) -> Array:
        wanted = defaultdict(list)
        for i, id in enumerate(ids):
            places = [(file, row) for file, held, row in self._shards[id] if name in held]
            if not places:
                raise UserError(f"{self.path} lacks {name} for {id}. Run `probe` on it again.")
            wanted[places[0][0]].append((i, places[0][1]))
        result = np.empty(0, np.float32)
        for file, pairs in wanted.items():
            with safe_open(file, "np") as shard:
                tensor = shard.get_tensor(name)
            if not len(result):
                result = np.empty((len(ids), *tensor.shape[1:]), np.float32)
            targets, rows = np.transpose(pairs)
            result[targets] = tensor[rows]
        return result
