import random

import pytest
import tiny
import torch

from darapti.engine import linear, parity
from darapti.engine.attention import TreeAttention
from darapti.engine.linear import OneDNNLinear, use_onednn
from darapti.engine.model import Model
from darapti.engine.scoring import Query, score, score_together
from darapti.engine.tree import Tree
from darapti.errors import UserError

# Labels of one to three tokens, some of which start alike.
LABELS = (((5,), (6, 7)), ((6, 8, 9), (10,), (11, 12)))


def prompts(count=40, seed=0):
    """Branching at every depth, past Gemma's window, with a repeat and a prefix of another."""
    draw = random.Random(seed)
    found = [tuple(draw.choices(range(300), k=45))]
    while len(found) < count:
        stem = draw.choice(found)[: draw.randrange(45)]
        found.append(stem + tuple(draw.choices(range(300), k=draw.randint(1, 30))))
    return [*found, found[3], found[0][:20]]


def test_a_tree_holds_each_prefix_once():
    sequences = prompts()
    tree = Tree.of(sequences)
    assert len(tree.tokens) == len({s[: n + 1] for s in sequences for n in range(len(s))})
    assert [tuple(tree.tokens[path]) for path in tree.paths] == sequences


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_margins_equal_plain_transformers(architecture):
    model, plain = Model(tiny.module(architecture)), tiny.module(architecture)
    use_onednn(model.module.requires_grad_(False), prepack=True)
    sequences = prompts(16)
    margins = score(model, [Query(tokens, LABELS) for tokens in sequences]).margins
    expected = [tiny.plain_margin(plain, tokens, LABELS) for tokens in sequences]
    assert model.packs(80) == (architecture in tiny.TREE_SHAPED)
    assert margins.tolist() == pytest.approx(expected, abs=2e-4)
    assert margins.std() > 0.1


@pytest.mark.parametrize(
    "architecture",
    ["llama", "qwen3", "qwen3-moe", "gemma3", "smollm3", "gpt2", "qwen3-next", "granite"],
)
def test_activations_equal_transformer_lens(architecture):
    model, bridge = Model(tiny.module(architecture)), tiny.bridge(architecture)
    sites = list(model.sites.by_name.values())
    sequences = prompts(4)
    queries = [Query(tokens, LABELS, (len(tokens) // 2, len(tokens) - 1)) for tokens in sequences]
    found = score(model, queries, sites=sites).activations
    assert len(sites) >= 11
    for i, query in enumerate(queries):
        _, cache = bridge.run_with_cache(torch.tensor([query.tokens]))
        for site in sites:
            expected = cache[site.name][0, list(query.positions)].reshape(2, *site.shape)
            torch.testing.assert_close(found[site][i], expected, atol=3e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_window_that_the_tree_is_not_told_of_falls_back(monkeypatch, dtype):
    model = Model(tiny.module("gemma3").to(dtype))
    for layer in model.module.model.layers:
        monkeypatch.setattr(layer.self_attn, "sliding_window", None)
    assert model.packs(12)
    assert not model.packs(40)


def test_scores_depend_on_neither_order_nor_pass_size(monkeypatch):
    model = Model(tiny.module())
    queries = [Query(tokens, LABELS) for tokens in prompts(60)]
    together = score(model, queries).margins
    monkeypatch.setattr(Model, "pass_tokens", 50)
    torch.testing.assert_close(
        score(model, queries[::-1]).margins.flip(0), together, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "qwen3-next"])
def test_a_pass_that_only_reads_ends_at_its_last_site(architecture):
    model, ran = Model(tiny.module(architecture)), []
    sites = model.sites.select(["blocks.0.hook_mlp_out", "blocks.0.hook_resid_post"])
    queries = [Query(tokens, LABELS, (len(tokens) // 2,)) for tokens in prompts(4)]
    whole = score(model, queries, sites=sites)
    last = model.module.get_submodule(model.sites.blocks[-1])
    last.register_forward_pre_hook(lambda *_: ran.append(True))
    short = score(model, [query.until_last_read() for query in queries], sites=sites).activations
    assert not ran and all(short[s].allclose(whole.activations[s], atol=1e-4) for s in sites)
    assert score(model, queries).margins.allclose(whole.margins, atol=1e-4) and ran


def test_a_missing_position_reads_as_nan():
    model = Model(tiny.module())
    (site,) = model.sites.select(["blocks.1.hook_resid_post"])
    found = score(model, [Query((3, 4, 5), (), (None, 2))], sites=[site]).activations[site][0]
    assert found[0].isnan().all() and found[1].isfinite().all()


def test_gradients_through_a_tree_equal_plain_ones():
    model, plain = Model(tiny.module()), tiny.module()
    sequences = prompts(6)
    score_together(
        model, [Query(s, (((5,),), ((6,),))) for s in sequences]
    ).margins.sum().backward()
    for tokens in sequences:
        logits = plain(torch.tensor([tokens])).logits[0, -1]
        (logits[5] - logits[6]).backward()
    for ours, theirs in zip(model.module.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=2e-3, rtol=1e-3)


def test_logits_that_are_not_finite_are_refused():
    model = Model(tiny.module().requires_grad_(False))
    model.module.lm_head.weight[5] = torch.nan
    with pytest.raises(UserError, match="not finite"):
        score(model, [Query((1, 2, 3), LABELS)])


@torch.no_grad()
def test_a_packed_weight_follows_its_original():
    layer = torch.nn.Linear(8, 4).requires_grad_(False)
    use_onednn(layer, prepack=True)
    x = torch.randn(3, 8)
    layer(x)
    layer.weight.mul_(2)
    assert isinstance(layer, OneDNNLinear) == torch.backends.mkldnn.is_available()
    torch.testing.assert_close(layer(x), x @ layer.weight.T + layer.bias)


def test_gradients_pass_through_frozen_layers():
    layer, plain = torch.nn.Linear(8, 4).requires_grad_(False), torch.nn.functional.linear
    use_onednn(layer, prepack=True)
    x = torch.randn(2, 3, 8, requires_grad=True)
    outputs = (layer(x), plain(x, layer.weight, layer.bias))
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in outputs))


@pytest.mark.parametrize("operator", ["_linear_pointwise", "_is_mkldnn_bf16_supported"])
def test_a_torch_without_the_private_operators_still_runs(monkeypatch, operator):
    def absent(*_):
        raise AttributeError(operator)

    monkeypatch.setattr(torch.ops.mkldnn, operator, absent)
    monkeypatch.setattr(linear, "onednn_works", linear.onednn_works.__wrapped__)
    model, plain = Model(tiny.module()), tiny.module()
    use_onednn(model.module.requires_grad_(False), prepack=True)
    assert not linear.onednn_works(torch.bfloat16)
    margin = score(model, [Query((1, 2, 3), LABELS)]).margins.item()
    assert margin == pytest.approx(tiny.plain_margin(plain, (1, 2, 3), LABELS), abs=2e-4)


@pytest.mark.parametrize("architecture", tiny.TREE_SHAPED)
def test_in_bfloat16_a_tree_is_as_near_to_float32_as_plain_transformers_is(architecture):
    model, plain = (tiny.module(architecture).bfloat16() for _ in range(2))
    use_onednn(model.requires_grad_(False), prepack=True)
    exact, sequences = tiny.module(architecture).bfloat16().float(), prompts(10)
    ours = score(model := Model(model), [Query(tokens, LABELS) for tokens in sequences]).margins
    theirs, truth = (
        torch.tensor([tiny.plain_margin(module, tokens, LABELS) for tokens in sequences])
        for module in (plain, exact)
    )
    assert model.packs(80)
    assert (ours - truth).abs().mean() < 2 * (theirs - truth).abs().mean() < truth.std() / 2


def test_a_model_that_no_tree_suits_is_caught_in_bfloat16_and_named_once(capsys):
    parity._tell.cache_clear()
    for _ in range(2):
        assert not Model(tiny.module("qwen3-next").bfloat16()).packs(10)
    assert capsys.readouterr().err.count("cannot share work") == 1


def test_the_gate_sees_a_small_fault_in_bfloat16(monkeypatch):
    """A tree whose attention is a twentieth too strong moves the logits by under a tenth."""
    attend = TreeAttention.__call__
    monkeypatch.setattr(TreeAttention, "__call__", lambda *given: 1.05 * attend(*given))
    assert not Model(tiny.module().bfloat16()).packs(10)


def test_gradients_under_autocast_are_near_those_in_float32():
    gradients = []
    for enabled in (True, False):
        model = Model(tiny.module())
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            margins = score_together(model, [Query(s, LABELS) for s in prompts(6)]).margins
        margins.sum().backward()
        assert model.packs(80)
        gradients.append(torch.cat([weight.grad.flatten() for weight in model.module.parameters()]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99
