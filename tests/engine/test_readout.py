import pytest
import tiny
import torch
from engine.test_scoring import prompts

from darapti.engine.model import Edit, Model
from darapti.engine.readout import answer_direction, lens_margins
from darapti.engine.restart import CleanPass
from darapti.engine.scoring import Query, score

LABELS = (((5,), (7,)), ((6,), (8,)))


def with_head_bias(architecture):
    module = tiny.module(architecture).requires_grad_(False)
    if module.lm_head.bias is not None:
        module.lm_head.bias.normal_()
    return Model(module)


@pytest.mark.parametrize("architecture", [*tiny.ARCHITECTURES, "granite", "cohere", "phi", "gptj"])
def test_at_the_last_layer_the_lens_is_the_margin(architecture):
    model = with_head_bias(architecture)
    last = model.sites.select(["resid"])[-1]
    scores = score(model, [Query(s, LABELS, (len(s) - 1,)) for s in prompts(4)], sites=[last])
    lens = lens_margins(model, scores.activations[last][:, 0], LABELS)
    torch.testing.assert_close(lens, scores.margins, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("architecture", ["granite", "phi"])
def test_the_answer_direction_is_what_the_head_reads(architecture):
    model, labels = with_head_bias(architecture), (((5,),), ((6,),))
    residual = torch.randn(32)
    residual = (residual - residual.mean()) / residual.std(correction=0)
    change = lens_margins(model, residual, labels) - lens_margins(model, -residual, labels)
    torch.testing.assert_close(
        change / 2, answer_direction(model, labels) @ residual, atol=1e-3, rtol=0
    )


def test_granite_s_sublayers_are_read_and_edited_as_the_residual_stream_gets_them():
    model, query = with_head_bias("granite"), Query((3, 4, 5), LABELS, (2,))
    sites = model.sites.select(
        f"blocks.1.hook_{name}" for name in ("resid_pre", "attn_out", "mlp_out", "resid_post")
    )
    for edits in ([], [Edit(sites[2], lambda activations, _: activations + 1)]):
        found = score(model, [query], sites=sites, edits=edits).activations
        torch.testing.assert_close(sum(found[site] for site in sites[:3]), found[sites[3]])


def test_a_pass_restarts_above_blocks_that_give_tuples():
    model, query = with_head_bias("gptj"), Query(prompts()[0], LABELS)
    assert CleanPass(model, query).margin == pytest.approx(score(model, [query]).margins, abs=1e-4)
