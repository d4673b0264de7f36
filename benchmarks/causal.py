"""Patching, attribution and steering, on one pair of prompts."""

from random import Random

import torch
from setting import compared, timed

from darapti.causal.patching import Patch, attributed, exact
from darapti.causal.steering import Conditions
from darapti.engine.restart import CleanPass, LastPass
from darapti.engine.scoring import Query
from darapti.engine.tree import overlap
from darapti.logic.forms import FORMS
from darapti.stimuli.syllogisms import Syllogism

SAMPLED_CELLS = 24
SAMPLED_LAYERS = 2


def _pair(setting):
    """Two prompts that differ from the first premise on, and a token for each verdict."""
    local = setting.subject
    items = [Syllogism(setting.options.sample[0], FORMS[form]) for form in ("EAO-3", "EAO-4")]
    prompts = local.as_templated().encode(items)
    source, base = (prompt.tokens for prompt in prompts)
    assert len(source) == len(base), "This pair does not align token by token in this model."
    valid, invalid = (strings[0][0] for strings in prompts[0].labels)
    return source, base, valid, invalid


def attribute(setting):
    """Every layer and position to first order, beside transformers and autograd by hand."""
    local, plain = setting.subject, setting.plain_model().requires_grad_(False)
    source, base, valid, invalid = _pair(setting)
    sites, labels = local.sites.select(["resid_pre"]), (((valid,),), ((invalid,),))

    @torch.enable_grad()
    def by_hand(_):
        given = plain.base_model(torch.tensor([source]), output_hidden_states=True).hidden_states
        embedded = plain.get_input_embeddings()(torch.tensor([base])).requires_grad_()
        own = plain(inputs_embeds=embedded, output_hidden_states=True, logits_to_keep=1)
        margin, states = own.logits[0, -1, valid] - own.logits[0, -1, invalid], own.hidden_states
        gradients = torch.cat(torch.autograd.grad(margin, states[:-1]))
        return (gradients * (torch.cat(given[:-1]) - torch.cat(states[:-1]))).sum(-1).flatten()

    def screened(_):
        model, last, first = local.model(), LastPass(), overlap(source, base)
        given = CleanPass(model, Query(source, labels), sites, last).activations
        cells = [[Patch(site, ((at, at),))] for site in sites for at in range(first, len(base))]
        live = torch.tensor(attributed(model, Query(base, labels), cells, given, last))
        return torch.nn.functional.pad(live.view(len(sites), -1), (first, 0)).flatten()

    (expected, theirs), (found, ours) = timed(by_hand, [0]), timed(screened, [0])
    return compared(
        "transformers", ours, theirs, len(found), (found - expected).abs().max().detach()
    )


def steer(setting):
    """The default doses and random directions at the middle layer, beside one hooked batch."""
    local, plain = setting.subject, setting.plain_model()
    _, base, valid, invalid = _pair(setting)
    site = (sites := local.sites.select(["resid"]))[len(sites) // 2]
    vector = torch.randn(site.shape, generator=torch.Generator().manual_seed(1))
    doses = [sign * size for size in (0.5, 1, 2, 4) for sign in (-1, 1)]
    conditions = Conditions.of(site, vector, doses, random=39, seed=0, eraser=None)

    def hooked(shifts):
        def add(module, inputs, output):
            output[:, -1] += shifts.to(output)

        cache = plain.base_model(torch.tensor([base[:-1]])).past_key_values
        cache.batch_repeat_interleave(len(shifts))
        with plain.get_submodule(site.path).register_forward_hook(add):
            logits = plain(torch.tensor([base[-1:]] * len(shifts)), past_key_values=cache).logits
        return logits[:, 0, valid] - logits[:, 0, invalid]

    def branches(shifts):
        clean = CleanPass(local.model(), Query(base, (((valid,),), ((invalid,),))))
        variants = conditions.variants(clean.query, [len(base) - 1])[: len(shifts)]
        return torch.tensor(clean.margins(variants, [conditions.edit], site.layer))

    (expected, theirs), (found, ours) = (
        timed(job, conditions.shifts) for job in (hooked, branches)
    )
    peer = "transformers with a prefix cache"
    return compared(peer, ours, theirs, len(found), (found - expected).abs().max())


def patch(setting):
    """The pair differs from its first premise on. Each peer is timed on a sample and scaled up.

    TransformerLens runs one full pass for every cell of the grid. The nnsight loop runs, for each
    layer, one batch over the positions from the first difference on.
    """
    from nnsight import NNsight
    from transformer_lens.patching import layer_pos_patch_setter

    local = setting.subject
    source, base, valid, invalid = _pair(setting)
    first = overlap(source, base)
    labels = (((valid,),), ((invalid,),))
    sites = local.sites.select(["resid_pre"])
    grid = [(site, at) for site in sites for at in range(len(base))]

    def branches(cells):
        model, last = local.model(), LastPass()
        given = CleanPass(model, Query(source, labels), sites, last).activations
        clean = CleanPass(model, Query(base, labels), sites, last)
        live = [(site, at) for site, at in cells if at >= first]
        patches = [[Patch(site, ((at, at),))] for site, at in live]
        margins = dict(zip(live, exact(clean.margins, clean.query, patches, given), strict=True))
        return dict.fromkeys(cells, clean.margin) | margins

    bridge = setting.bridge()
    with torch.no_grad():
        _, cache = bridge.run_with_cache(torch.tensor([source]))

    def lens(cells):
        """The body of `get_act_patch_resid_pre`'s loop."""
        margins = []
        for site, at in cells:

            def hook(activation, hook, site=site, at=at):
                return layer_pos_patch_setter(activation, [site.layer, at], cache[site.name])

            logits = bridge.run_with_hooks(torch.tensor([base]), fwd_hooks=[(site.name, hook)])
            margins.append(float(logits[0, -1, valid] - logits[0, -1, invalid]))
        return margins

    sample = Random(0).sample([cell for cell in grid if cell[1] >= first], SAMPLED_CELLS)
    expected, theirs = timed(lens, sample, 1)

    traced, positions = NNsight(setting.plain_model()), torch.arange(first, len(base))

    def loop(layers):
        for site in layers:
            with traced.trace(torch.tensor([base] * len(positions)), logits_to_keep=1):
                rows = torch.arange(len(positions))
                traced.get(site.path).input[rows, positions] = cache[site.name][0, positions]

    _, batched = timed(loop, Random(0).sample(sites, SAMPLED_LAYERS), 0)
    found, ours = timed(branches, grid[::-1])
    error = max(abs(found[cell] - margin) for cell, margin in zip(sample, expected, strict=True))
    return compared(
        "TransformerLens",
        ours,
        theirs * len(grid) / SAMPLED_CELLS,
        len(grid),
        error,
        peer_sampled=f"{SAMPLED_CELLS} cells; nnsight {SAMPLED_LAYERS} layers",
        nnsight_ratio=batched * len(sites) / SAMPLED_LAYERS / ours,
        tokens=len(base),
        first_difference=first,
    )
