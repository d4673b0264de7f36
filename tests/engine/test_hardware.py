from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import tiny
import torch
from accelerate.hooks import AlignDevicesHook, add_hook_to_module
from devices import Traffic

from darapti.causal.interchange.rerun import Rerun
from darapti.causal.interchange.swaps import Condition, Swap, swapped
from darapti.causal.patching import Patch, attributed, exact
from darapti.causal.steering import Conditions
from darapti.engine import attention, hardware
from darapti.engine.hardware import Hardware, Machine
from darapti.engine.model import MARK, Layout, Model
from darapti.engine.precision import keep_positions_exact
from darapti.engine.restart import CleanPass
from darapti.engine.scoring import Query, score
from darapti.errors import UserError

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


QUERIES = [Query((*range(60), i, 7, 8), (((5,),), ((6, 7),)), (None, 61)) for i in range(3)]


def on_stand_in(architecture, **changes):
    model = Model(tiny.module(architecture, **changes).requires_grad_(False).to("meta"))
    model.packs, model._blocks_give_tuples = lambda length: True, False
    return model


def patching(model, sites):
    source = {site: torch.ones(63, *site.shape) for site in sites}
    return [[Patch(site, ((60, 60),)) for site in sites]], source


def interchanging(model, sites):
    rerun, swaps = Rerun(model, QUERIES), [Swap(0, 1, ((60, 60),))]
    swapped(rerun, [Condition({site: torch.eye(2, 32) for site in sites}, swaps)])


def steering(model, sites):
    every = [Conditions.of(s, torch.ones(32), [1], random=0, seed=0, eraser=None) for s in sites]
    score(model, every[0].variants(QUERIES[0], [60]), edits=[each.edit for each in every])


JOBS = {
    "score": lambda model, sites: score(model, QUERIES),
    "capture": lambda model, sites: score(model, QUERIES, sites=sites),
    "patch": lambda model, sites: exact(
        CleanPass(model, QUERIES[0]).margins, QUERIES[0], *patching(model, sites)
    ),
    "attribute": lambda model, sites: attributed(model, QUERIES[0], *patching(model, sites)),
    "interchange": interchanging,
    "steer": steering,
}


@pytest.mark.parametrize("name", JOBS)
def test_the_host_waits_for_a_gpu_only_to_fetch_results(name):
    model = on_stand_in("qwen3")
    sites = model.sites.select(["resid"])
    with Traffic() as traffic:
        JOBS[name](model, sites)
    # One check that the logits are finite for each scored pass, and then the results.
    then = {"capture": ["cpu"] * 4, "attribute": ["tolist"], "interchange": ["__bool__"]}
    assert traffic.waits == ["__bool__", *then.get(name, ["cpu"])]


def test_the_stand_in_sees_each_kind_of_wait():
    on_device = torch.ones(3, device="meta")
    with Traffic() as traffic:
        on_device[torch.tensor([0])].cpu(), torch.ones(3).to("meta"), bool(on_device.sum())
    assert traffic.waits == ["__getitem__", "cpu", "to", "__bool__"]


def test_tree_attention_is_one_call_a_layer_in_a_form_that_cuda_fuses(monkeypatch):
    """The memory-efficient kernel takes a mask, but only with as many key heads as query heads."""
    plain, calls = torch.nn.functional.scaled_dot_product_attention, []

    def fused(q, k, v, mask, *, scale):
        calls.append({x.shape[1] for x in (q, k, v)} == {2} and mask.dtype == q.dtype)
        assert all(x.stride(-1) == 1 and x.dim() == 4 for x in (q, k, v, mask))
        return plain(q, k, v, mask, scale=scale)

    monkeypatch.setattr(attention.F, "scaled_dot_product_attention", fused)
    model = on_stand_in("qwen3")
    with Traffic() as traffic:
        score(model, QUERIES)
    assert calls == [True] * 3 and not traffic.calls["softmax"]


@pytest.mark.parametrize(
    ("billions", "dtype", "ampere", "precision"),
    [
        (8, "auto", True, "tf32"),
        (8, "float32", True, "float32"),
        (8, "auto", False, "float32"),
        (30, "auto", True, "bfloat16"),
    ],
)
def test_tf32_is_the_default_where_a_gpu_has_it(billions, dtype, ampere, precision):
    checkpoint = SimpleNamespace(parameters=billions * 10**9, quantisation=None)
    machine = Machine("cuda", GPUS.memories, ampere)
    assert Hardware.choose(checkpoint, machine, dtype).precision == precision


def test_tf32_holds_in_the_blocks_and_neither_for_positions_nor_afterwards():
    model, seen = Model(tiny.module(), tf32=True), {}
    before, inner = torch.backends.cuda.matmul.fp32_precision, model.module.model
    for name, part in {"rope": inner.rotary_emb, "block": inner.layers[0]}.items():

        def watched(*given, name=name, forward=part.forward, **options):
            seen[name] = torch.backends.cuda.matmul.fp32_precision
            return forward(*given, **options)

        part.forward = watched
    keep_positions_exact(model.module)
    score(model, QUERIES)
    assert seen == {"rope": "ieee", "block": "tf32"}
    assert torch.backends.cuda.matmul.fp32_precision == before


def test_free_memory_sizes_the_work_and_never_changes_the_dtype(monkeypatch):
    checkpoint = SimpleNamespace(name="8B", parameters=8 * 10**9, quantisation=None)
    monkeypatch.setattr(hardware, "free_memory", lambda device: 40 * 10**9)
    assert Hardware.choose(checkpoint, GPUS, "auto").free(checkpoint).memory == 40 * 10**9
    monkeypatch.setattr(hardware, "free_memory", lambda device: 20 * 10**9)
    chosen = Hardware.choose(checkpoint, GPUS, "auto")
    assert chosen.dtype == "float32"
    with pytest.raises(UserError, match=r"only 20\.0 of the 80\.0 GB"):
        chosen.free(checkpoint)


def test_in_a_container_cached_files_count_as_free(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "_CGROUP", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=5000))
    files = {
        "max": "1000",
        "current": "900",
        "stat": "active_file 200\ninactive_file 400",
    }
    for name, text in files.items():
        (tmp_path / f"memory.{name}").write_text(text)
    assert hardware.free_memory("cpu") == 700
    (tmp_path / "memory.max").write_text("max\n")
    assert hardware.free_memory("cpu") == 5000
