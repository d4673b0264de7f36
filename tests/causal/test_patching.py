import pytest
import tiny
import torch
from transformer_lens import patching

from darapti.asking.chat import Encoded
from darapti.causal.alignment import align
from darapti.causal.patching import Patch, attributed, exact
from darapti.engine.model import Model
from darapti.engine.restart import CleanPass, LastPass
from darapti.engine.scoring import Query

SOURCE = (*range(20, 34), 40, 41, 42, 43)
TARGET = (*range(20, 32), 50, 51, 40, 41, 42, 43)
ONE_TOKEN = (((5,),), ((6,),))
BRANCHING = (((5,), (6, 7)), ((8, 9, 10),))
EVERYWHERE = tuple((at, at) for at in range(len(TARGET)))


def passes(architecture, kinds, labels=ONE_TOKEN):
    model = Model(tiny.module(architecture).requires_grad_(False))
    sites = model.sites.select(kinds)
    return sites, *(CleanPass(model, Query(tokens, labels), sites) for tokens in (SOURCE, TARGET))


def patched(source, target, cells, **options):
    return exact(target.margins, target.query, cells, source.activations, **options)


@pytest.mark.parametrize("architecture", ["qwen3", "gemma3", "gpt2", "qwen3-next"])
@pytest.mark.parametrize("kind", ["resid_pre", "attn_out", "mlp_out", "z"])
def test_sweeps_equal_transformer_lens(architecture, kind):
    if architecture == "qwen3-next" and kind != "resid_pre":
        pytest.skip("TransformerLens sweeps every layer, and some have no attention.")
    sites, source, target = passes(architecture, [kind])
    if kind == "z":
        cells = [[Patch(site, EVERYWHERE, head)] for site in sites for head in range(4)]
    else:
        cells = [[Patch(site, (link,))] for site in sites for link in EVERYWHERE]
    bridge = tiny.bridge(architecture)
    name = "attn_head_out_all_pos" if kind == "z" else kind
    with torch.no_grad():
        expected = getattr(patching, f"get_act_patch_{name}")(
            bridge,
            torch.tensor([TARGET]),
            bridge.run_with_cache(torch.tensor([SOURCE]))[1],
            lambda logits: logits[0, -1, 5] - logits[0, -1, 6],
        )
    assert patched(source, target, cells) == pytest.approx(expected.flatten().tolist(), abs=1e-4)
    assert expected.std() > 0.01


@pytest.mark.parametrize("architecture", ["llama", "gemma3", "qwen3-next"])
def test_patching_itself_changes_nothing_and_everything_restores_the_source(architecture):
    sites, source, target = passes(architecture, ["resid_pre"], BRANCHING)
    plain = tiny.module(architecture)
    before, after = (tiny.plain_margin(plain, tokens, BRANCHING) for tokens in (TARGET, SOURCE))
    cells = [[Patch(site, (link,))] for site in sites for link in EVERYWHERE]
    assert patched(target, target, cells) == pytest.approx([before] * len(cells), abs=1e-4)
    assert patched(source, target, [[Patch(sites[0], EVERYWHERE)]]) == pytest.approx(
        [after], abs=1e-4
    )
    assert abs(after - before) > 0.01 and target.margin == pytest.approx(before, abs=1e-4)


def test_a_direction_carries_only_its_own_share():
    (site,), source, target = passes("llama", ["blocks.2.hook_resid_post"])
    change = (source.activations[site] - target.activations[site])[-1]
    unit, other = change / change.norm(), torch.ones(32)
    other -= (other @ unit) * unit
    cells = [[Patch(site, EVERYWHERE[-1:])]]
    found = [
        patched(source, target, cells, along={site: u})[0] for u in (unit, other / other.norm())
    ]
    assert found == pytest.approx([source.margin, target.margin], abs=1e-4)


@pytest.mark.parametrize("architecture", ["qwen3", "qwen3-next"])
def test_attribution_is_the_limit_of_small_patches(architecture):
    sites, source, target = passes(architecture, ["resid", "heads"], BRANCHING)
    cells = [[Patch(site, EVERYWHERE[-3:], 1 if len(site.shape) > 1 else None)] for site in sites]
    own, given = target.activations, source.activations
    slopes = attributed(target.model, target.query, cells, given)
    up, down = (
        torch.tensor(
            exact(
                target.margins, target.query, cells, {s: own[s].lerp(given[s], step) for s in sites}
            )
        )
        for step in (0.01, -0.01)
    )
    assert slopes == pytest.approx(((up - down) / 0.02).tolist(), rel=0.03, abs=3e-3)


@pytest.mark.parametrize("architecture", ["qwen3", "gemma3", "gpt2", "qwen3-next"])
def test_starting_from_the_last_prompt_gives_what_starting_afresh_does(architecture):
    model, last = Model(tiny.module(architecture).requires_grad_(False)), LastPass()
    sites, fed = model.sites.select(["resid", "heads"]), []
    given = CleanPass(model, Query((*SOURCE, 44, 45)), sites).activations
    # One differs midway, one goes on as a label does, one stops short, one repeats, one is new.
    prompts = (SOURCE, TARGET, (*TARGET, 8, 9), TARGET[:15], TARGET[:15], TARGET[::-1])
    for tokens in prompts:
        query = Query(tokens, BRANCHING)
        cells = [[Patch(site, ((at, at),))] for site in sites for at in (13, len(tokens) - 1)]
        fresh, slopes = CleanPass(model, query, sites), attributed(model, query, cells, given)
        with model.module.get_input_embeddings().register_forward_pre_hook(
            lambda _, ids: fed.append(ids[0].numel())
        ):
            assert attributed(model, query, cells, given, last) == pytest.approx(slopes, abs=1e-4)
            resumed = CleanPass(model, query, sites, last)
        torch.testing.assert_close(resumed.activations, fresh.activations, atol=1e-4, rtol=0)
        assert exact(resumed.margins, query, cells, given) == pytest.approx(
            exact(fresh.margins, query, cells, given), abs=1e-4
        )
    if model.packs(len(TARGET)):  # The labels add 3 tokens. Attribution starts by token 13.
        assert fed == [21, 21, 9, 9, 10, 5, 5, 4, 5, 4, 21, 21]


def test_a_last_pass_that_lacks_a_site_is_not_started_from():
    sites, _, target = passes("llama", ["mlp_out"])
    CleanPass(target.model, Query(SOURCE), (), last := LastPass())
    found = CleanPass(target.model, target.query, sites, last).activations
    torch.testing.assert_close(found, target.activations)


def test_unequal_prompts_align_by_role_or_not_at_all():
    long = Encoded("", "en", "", (1, 2, 3, 4, 9, 7, 8), {"existence-premise": 4, "answer": 6})
    short = Encoded("", "en", "", (1, 5, 9, 7, 8), {"existence-premise": 2, "answer": 4})
    assert align(long, short, "role") == {
        "existence-premise": ((4, 2),),
        "answer": ((6, 4),),
        "shared-ending": ((4, 2), (5, 3), (6, 4)),
    }
    assert align(long, short, "token") == align(long, short, "all") == {}
