"""A layer x position sweep of the residual stream, on one pair."""

from random import Random

import torch
from setting import compared, timed

from darapti.benchmark.items import Item
from darapti.causal.patching import Patch, exact
from darapti.engine.restart import CleanPass
from darapti.engine.scoring import Query
from darapti.logic.forms import FORMS

SAMPLED_CELLS = 24
SAMPLED_LAYERS = 2


def patch(setting):
    """The pair differs from its first premise on. Each peer is timed on a sample and scaled up.

    TransformerLens runs one full pass for every cell of the grid. The nnsight loop runs, for each
    layer, one batch over the positions from the first difference on.
    """
    from nnsight import NNsight
    from transformer_lens.patching import layer_pos_patch_setter

    subject = setting.subject
    items = [Item(setting.options.sample[0], FORMS[form]) for form in ("EAO-3", "EAO-4")]
    source, target = (prompt.tokens for prompt in subject.encode(items))
    assert len(source) == len(target), "This pair does not align token by token in this model."
    first = next(at for at in range(len(source)) if source[at] != target[at])
    valid, invalid = (strings[0][0] for strings in subject.labels(setting.language))
    labels = (((valid,),), ((invalid,),))
    sites = subject.sites.select(["resid_pre"])
    grid = [(site, at) for site in sites for at in range(len(target))]

    def branches(cells):
        model = subject.model()
        given = CleanPass(model, Query(source, labels), sites).activations
        clean = CleanPass(model, Query(target, labels))
        live = [(site, at) for site, at in cells if at >= first]
        patches = [[Patch(site, ((at, at),))] for site, at in live]
        margins = dict(zip(live, exact(clean.margins, clean.query, patches, given), strict=True))
        return dict.fromkeys(cells, clean.margin) | margins

    found, ours = timed(branches, grid[::-1])

    bridge = setting.bridge()
    with torch.no_grad():
        _, cache = bridge.run_with_cache(torch.tensor([source]))

    def lens(cells):
        """The body of `get_act_patch_resid_pre`'s loop."""
        margins = []
        for site, at in cells:

            def hook(activation, hook, site=site, at=at):
                return layer_pos_patch_setter(activation, [site.layer, at], cache[site.name])

            logits = bridge.run_with_hooks(torch.tensor([target]), fwd_hooks=[(site.name, hook)])
            margins.append(float(logits[0, -1, valid] - logits[0, -1, invalid]))
        return margins

    sample = Random(0).sample([cell for cell in grid if cell[1] >= first], SAMPLED_CELLS)
    expected, theirs = timed(lens, sample, 1)
    error = max(abs(found[cell] - margin) for cell, margin in zip(sample, expected, strict=True))

    traced, positions = NNsight(setting.plain_model()), torch.arange(first, len(target))

    def loop(layers):
        for site in layers:
            with traced.trace(torch.tensor([target] * len(positions)), logits_to_keep=1):
                rows = torch.arange(len(positions))
                traced.get(site.path).input[rows, positions] = cache[site.name][0, positions]

    _, batched = timed(loop, Random(0).sample(sites, SAMPLED_LAYERS), 0)
    return compared(
        "TransformerLens",
        ours,
        theirs * len(grid) / SAMPLED_CELLS,
        len(grid),
        error,
        peer_sampled=f"{SAMPLED_CELLS} cells; nnsight {SAMPLED_LAYERS} layers",
        nnsight_ratio=batched * len(sites) / SAMPLED_LAYERS / ours,
        tokens=len(target),
        first_difference=first,
    )
