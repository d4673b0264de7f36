from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch
from accelerate.hooks import AlignDevicesHook, add_hook_to_module

from darapti.causal.steering import Conditions
from darapti.engine.hardware import Hardware, Machine
from darapti.engine.model import MARK, Layout, Model

GPUS = Machine("cuda", (80_000_000_000,) * 4)


@pytest.mark.parametrize(
    ("billions", "dtype", "gpus", "fits"),
    [
        (8, "float32", 1, True),
        (30, "bfloat16", 1, True),
        (70, "bfloat16", 4, True),
        (235, "bfloat16", 4, False),
    ],
)
def test_only_a_model_too_large_for_one_gpu_lies_across_several(billions, dtype, gpus, fits):
    checkpoint = SimpleNamespace(parameters=billions * 10**9, quantisation=None)
    chosen = Hardware.choose(checkpoint, GPUS, "auto")
    assert (chosen.dtype, len(chosen.shares or [0]), chosen.fits(checkpoint)) == (dtype, gpus, fits)


@pytest.mark.parametrize("architecture", ["llama", "gemma3"])
@torch.no_grad()
def test_a_pass_can_cross_to_another_device(architecture):
    """`meta` stands in for a second GPU: it holds no values, but refuses to mix with the first."""
    module = tiny.module(architecture, tie_word_embeddings=False)
    for part in (*module.model.layers[1:], module.model.norm, module.lm_head):
        add_hook_to_module(part.to("meta"), AlignDevicesHook("meta"))
    model = Model(module)
    first, _, last = model.sites.select(["resid"])
    steering = Conditions.of(last, torch.ones(last.shape), [1], random=0, seed=0, eraser=None)
    layout = Layout.as_tree([(*range(20), 5), (*range(20), 5 + MARK)])
    ends = np.array([path[-1] for path in layout.paths])
    logits, found = model.run(layout, ends, reads={first: ends, last: ends}, edits=[steering.edit])
    assert [t.device.type for t in (found[first], found[last], logits)] == ["cpu", "meta", "meta"]
