"""A stand-in for a GPU. `meta` tensors hold no values, but every call on them can be seen."""

from collections import Counter

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

_TO_HOST = {"cpu", "item", "tolist", "numpy", "__bool__", "__float__", "__int__"}
_INDEXING = {"__getitem__", "__setitem__"}


class Traffic(TorchFunctionMode):
    """`waits` lists the calls at which the host would wait for a GPU, and `calls` counts all that
    the device is given. As CUDA does, it refuses to mix devices. What is fetched is all ones."""

    def __init__(self):
        super().__init__()
        self.waits, self.calls = [], Counter()

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, options or {}
        tensors = [x for x in tree_leaves((arguments, options)) if isinstance(x, torch.Tensor)]
        on_device = any(x.is_meta for x in tensors)
        on_host = any(x.is_cpu and x.dim() for x in tensors)
        if on_device and name in _TO_HOST:
            self.waits.append(name)
            return function(torch.ones_like(arguments[0], device="cpu"))
        result = function(*arguments, **options)
        if name in ("to", "as_tensor", "tensor"):
            arrives = result.is_meta and not getattr(arguments[0], "is_meta", False)
            self.waits += [name] * (arrives and not options.get("non_blocking"))
        elif on_device and name in _INDEXING:
            masked = any(getattr(x, "dtype", None) == torch.bool for x in tree_leaves(arguments[1]))
            self.waits += [name] * (on_host or masked)
        elif on_device and name != "__get__":
            assert not on_host, f"{name} is given tensors on two devices"
            self.calls[name] += 1
        return result
