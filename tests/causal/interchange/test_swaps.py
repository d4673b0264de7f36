"""The restarted, batched swaps against one hooked pass for each."""

from contextlib import ExitStack

import pytest
import tiny
import torch

from darapti.causal.interchange.das import Batch, Subspace, fit
from darapti.causal.interchange.rerun import Rerun
from darapti.causal.interchange.swaps import Condition, Swap, margins, swapped
from darapti.engine.model import Model
from darapti.engine.scoring import Query

LABELS = (((5,), (6, 7)), ((8,), (9, 10, 11)))
_TRUNK = tuple(range(20, 36))
PROMPTS = [(*_TRUNK, 40, 41, 42, 43), (*_TRUNK, 40, 41, 44, 43), (*_TRUNK[:9], *range(50, 64))]
SWAPS = [
    Swap(0, 2, ((16, 20),)),
    Swap(1, 2, ((16, 20),)),
    Swap(2, 0, ((22, 19),)),
    Swap(2, 1, ((3, 17), (12, 18))),
]


def subspace(rank, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return Subspace(torch.randn(32, generator=generator), rank, generator)


def start(architecture, sites=()):
    model = Model(tiny.module(architecture).eval().requires_grad_(False))
    queries = [Query(prompt, LABELS) for prompt in PROMPTS]
    return Rerun(model, queries, model.sites.select(sites))


def plain_margin(module, subspaces, swap):
    sources = {}

    def logits(tokens, hook):
        def on_output(site):
            return lambda _, __, output: hook(site, output)

        with ExitStack() as hooks:
            for site in subspaces:
                layer = module.get_submodule(site.path)
                hooks.enter_context(layer.register_forward_hook(on_output(site)))
            return module(torch.tensor([tokens])).logits[0]

    def interchange(site, output):
        output, basis = output.clone(), subspaces[site]
        for at, origin in swap.tokens:
            change = sources[site][0, origin] - output[0, at].clone()
            output[0, at] += change if basis is None else basis.T @ (basis @ change)
        return output

    def log_prob(label):
        base = PROMPTS[swap.base]
        every = logits(base + label[:-1], interchange)[len(base) - 1 :].log_softmax(-1)
        return every[range(len(label)), label].sum()

    logits(PROMPTS[swap.source], sources.__setitem__)
    valid, invalid = (torch.stack([*map(log_prob, strings)]).logsumexp(0) for strings in LABELS)
    return valid - invalid


@pytest.mark.parametrize("architecture", ["llama", "gemma3", "gpt2", "qwen3-next"])
@torch.no_grad()
def test_swaps_are_what_hooks_give(architecture):
    rerun = start(architecture, ["mlp"] if architecture == "llama" else [])
    first, middle, last = rerun.model.sites.select(["resid"])
    choices = [
        {first: subspace(1)()},
        {first: None},
        {first: subspace(3)(), middle: subspace(2, 1)()},
        {last: subspace(4)()},
    ]
    if architecture == "llama":
        choices += [{site: subspace(2)()} for site in rerun.model.sites.select(["mlp"])[:2]]
    after = swapped(rerun, [Condition(subspaces, SWAPS) for subspaces in choices])
    for subspaces, fast in zip(choices, map(margins, after), strict=True):
        plain = torch.stack([plain_margin(rerun.model.module, subspaces, s) for s in SWAPS])
        torch.testing.assert_close(fast, plain, atol=2e-4, rtol=0)
        assert (plain - rerun.clean.margins[[s.base for s in SWAPS]]).abs().max() > 0.01


def test_learners_that_share_passes_end_as_plain_ones_do():
    rerun = start("llama")
    first, middle, _ = rerun.model.sites.select(["resid"])
    valid = torch.tensor([1.0, 0, 1, 0])

    def learners():
        return [{first: subspace(1)}, {first: subspace(2), middle: subspace(2, 1)}]

    together = learners()
    losses = fit(together, [Batch(rerun, [SWAPS] * 2, valid)] * 3, 0.02)
    assert (losses[-1] < losses[0]).all()
    for fast, plain in zip(together, learners(), strict=True):
        optimiser = torch.optim.Adam([module.vectors for module in plain.values()], 0.02)
        for _ in range(3):
            bases = {site: module() for site, module in plain.items()}
            after = torch.stack([plain_margin(rerun.model.module, bases, s) for s in SWAPS])
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(after, valid).backward()
            optimiser.step()
        for site in plain:
            torch.testing.assert_close(fast[site](), plain[site](), atol=1e-3, rtol=0)
