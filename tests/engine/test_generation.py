from collections import Counter
from random import Random

import numpy as np
import pytest
import tiny
import torch
from devices import Traffic
from engine.test_hardware import on_stand_in
from engine.test_scoring import prompts
from transformers import (
    GenerationConfig,
    MambaConfig,
    MambaForCausalLM,
    RepetitionPenaltyLogitsProcessor,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

from darapti.engine import attention, paged, schedule
from darapti.engine.generation import Generator, Reply, cache_bytes
from darapti.engine.model import MARK, Edit, Layout, Model
from darapti.engine.sampling import Sampling, _top
from darapti.errors import UserError

STOPS = range(0, 300, 12)


def generate(model, sequences, sampling, rows=3, edits=(), budget=None):
    replies = [
        Reply(i, s, budget or 5 + len(s) % 30, Random(str(s)), mark=len(s) % 2)
        for i, s in enumerate(sequences)
    ]
    done = list(Generator(model, sampling, () if budget else STOPS, edits, rows)(replies, 120))
    assert sorted(reply.id for reply in done) == list(range(len(sequences)))
    return replies


def written(*arguments, **options):
    return [reply.tokens for reply in generate(*arguments, **options)]


def passes(model):
    """A list that gets the shape of each pass's tokens."""
    shapes = []
    model.packs(120)
    embedding = model.module.get_input_embeddings()
    embedding.register_forward_pre_hook(lambda _, tokens: shapes.append(tokens[0].shape))
    return shapes


@pytest.fixture
def small_pages(monkeypatch):
    for module in (paged, schedule):
        monkeypatch.setattr(module, "PAGE", 4)


@pytest.mark.parametrize("architecture", [*tiny.ARCHITECTURES, "gptj"])
def test_greedy_replies_equal_plain_generate(architecture, small_pages, monkeypatch):
    plain, model = tiny.module(architecture), Model(tiny.module(architecture))
    replies = generate(model, prompts(8), Sampling(), rows=5)
    for reply in replies:
        prompt = torch.tensor([reply.prompt])
        expected = plain.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            max_new_tokens=reply.budget,
            eos_token_id=list(STOPS),
        )[0, len(reply.prompt) :].tolist()
        assert reply.finished == (expected[-1] in STOPS)
        assert reply.tokens == expected[: len(expected) - reply.finished]
    if architecture in tiny.TREE_SHAPED:
        monkeypatch.setattr(paged, "_reads_in_place", lambda _: False)
        assert written(model, prompts(8), Sampling(), rows=5) == [r.tokens for r in replies]


def test_a_reply_that_gives_up_its_pages_goes_on_as_it_would_have(small_pages, monkeypatch):
    monkeypatch.setattr(schedule, "_RESERVED_SHARE", 0)
    roomy, tight, sampling = Model(tiny.module()), Model(tiny.module()), Sampling(0.8, 0.9)
    tight.spare_memory = 250 * cache_bytes(tight.module.config, torch.float32)
    sizes, write = [], paged.PagedCache._write
    few, many = passes(roomy), passes(tight)
    expected = written(roomy, prompts(6), sampling, rows=8, budget=40)

    def measured(*arguments):
        keys, values = write(*arguments)
        sizes.append(3 * (keys.nbytes + values.nbytes))
        return keys, values

    monkeypatch.setattr(paged.PagedCache, "_write", measured)
    assert written(tight, prompts(6), sampling, rows=8, budget=40) == expected
    assert sum(n > 8 for _, n in many) > sum(n > 8 for _, n in few) == 1
    assert max(sizes) <= tight.spare_memory


@pytest.mark.parametrize("sampling", [Sampling(), Sampling(0.1, 0.9, 20, 1.02)])
def test_drafts_save_steps_and_change_no_token(sampling, monkeypatch):
    model = Model(tiny.module("gpt2"))  # It soon repeats itself.
    steps = passes(model)
    drafted, fewer = written(model, prompts()[:2], sampling, rows=12, budget=60), len(steps)
    monkeypatch.setattr(Reply, "draft", lambda _: [])
    assert written(model, prompts()[:2], sampling, rows=12, budget=60) == drafted
    assert fewer < len(steps) - fewer == 60 and {*map(len, drafted)} == {60}


@pytest.mark.parametrize("architecture", ["llama", "qwen3-next"])
def test_replies_under_an_edit_are_batched_and_equal_whole_passes(architecture):
    model = Model(tiny.module(architecture))
    (site,), shapes = model.sites.select(["blocks.1.hook_resid_pre"]), passes(model)
    edits = [Edit(site, lambda hidden, marks: hidden + torch.arange(32) / 8 * marks[:, None])]
    sequences = [(*s[:-1], s[-1] + MARK * (len(s) % 3)) for s in prompts(4)]
    replies = generate(model, sequences, Sampling(), rows=8, edits=edits, budget=5)
    assert (len(sequences), 1) in shapes or (1, len(sequences)) in shapes
    assert {reply.mark for reply in replies} == {0, 1}
    for reply in replies:
        at = np.arange(len(reply.prompt) - 1, reply.length - 1)
        whole = Layout.as_batch([reply.marked])
        assert model.run(whole, at, edits=edits)[0].argmax(-1).tolist() == reply.tokens
    assert written(model, sequences, Sampling(), rows=8, budget=5) != [r.tokens for r in replies]


def test_a_model_with_only_recurrent_layers_writes_in_batches_within_memory():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "state_size": 4, "vocab_size": 300}
    model = Model(MambaForCausalLM(MambaConfig(**sizes, initializer_range=1)).eval())
    model.spare_memory = 60 * cache_bytes(model.module.config, torch.float32)
    shapes = passes(model)
    replies = generate(model, [prompts()[0][n : 2 * n] for n in (3, 4, 6)], Sampling(), budget=20)
    assert {rows for rows, _ in shapes} == {1, 2, 3}
    for reply in replies:
        logits = model.module(torch.tensor([reply.marked]) % MARK).logits[0]
        assert logits[len(reply.prompt) - 1 : -1].argmax(-1).tolist() == reply.tokens


@pytest.mark.parametrize("sampling", [Sampling(0.6, 0.95, 20), Sampling(0.6, 0.95, 0, 1.1)])
def test_a_step_on_a_gpu_waits_only_for_its_tokens_and_fuses_attention(sampling, monkeypatch):
    plain, calls = attention.F.scaled_dot_product_attention, []

    def fused(q, k, v, mask, *, scale):
        """What CUDA's memory-efficient kernel asks for."""
        assert {x.shape[1] for x in (q, k, v)} == {2} and mask.dtype == q.dtype
        calls.append(all(x.stride(-1) == 1 and x.dim() == 4 for x in (q, k, v, mask)))
        return plain(q, k, v, mask, scale=scale)

    monkeypatch.setattr(attention.F, "scaled_dot_product_attention", fused)
    model = on_stand_in("qwen3")
    with Traffic() as traffic:
        generate(model, [(5, 6, 7), (5, 8)], sampling, budget=3)
    assert traffic.waits == ["tolist"] * 3 and calls == [True] * 3 * 3


def test_the_best_of_a_large_vocabulary_are_those_of_topk():
    scores = torch.randn(3, 64 * 100, generator=torch.Generator().manual_seed(0))
    scores[0, 128:140] += 10
    assert all(map(torch.equal, _top(scores, 20), scores.topk(20)))


@pytest.mark.parametrize("sampling", [Sampling(), Sampling(0.6, 0.9), Sampling(0.6, 0.9, 5)])
def test_logits_that_are_not_finite_are_refused(sampling):
    logits = torch.randn(2, 400)
    logits[1, 7] = torch.nan
    with pytest.raises(UserError, match="not finite"):
        sampling.choose(logits, [0.5, 0.5], [])


def test_samples_depend_on_neither_batch_nor_order():
    model, sampling, sequences = Model(tiny.module()), Sampling(0.8, 0.9), prompts(12)
    together = generate(model, sequences, sampling, rows=16)
    alone = generate(model, sequences[::-1], sampling, rows=1)[::-1]
    greedy = generate(model, sequences, Sampling())
    assert [r.tokens for r in together] == [r.tokens for r in alone] != [r.tokens for r in greedy]
    assert {reply.finished for reply in together} == {True, False}


@pytest.mark.parametrize(
    ("sampling", "spread"),
    [
        (Sampling(0.7), 3),
        (Sampling(0.7, 0.9), 3),
        (Sampling(1.0, 0.95), 0.5),  # The nucleus outgrows the shortlist.
        (Sampling(0.6, 0.9, 5, 1.5), 2),
    ],
)
def test_sampling_follows_the_distribution_that_transformers_defines(sampling, spread):
    logits = spread * torch.randn(1, 400, generator=torch.Generator().manual_seed(0))
    history = logits.topk(3).indices
    expected = RepetitionPenaltyLogitsProcessor(float(sampling.repetition_penalty))(history, logits)
    expected = TopKLogitsWarper(sampling.top_k or 400)(history, expected / sampling.temperature)
    expected = TopPLogitsWarper(sampling.top_p)(history, expected).softmax(-1)[0]
    draws = [(i + 0.5) / 4000 for i in range(4000)]
    counts = Counter(sampling.choose(logits.expand(4000, -1), draws, history.tolist() * 4000))
    assert [counts[token] / 4000 for token in range(400)] == pytest.approx(
        expected.tolist(), abs=1e-3
    )


@pytest.mark.parametrize(
    ("settings", "given"),
    [
        ({"do_sample": True, "temperature": 0.7}, {}),
        ({"do_sample": True, "top_k": 0}, {}),
        ({"do_sample": True, "top_k": 20, "top_p": 0.8}, {"top_p": 0.5}),
        ({}, {"temperature": 0.9}),
    ],
)
def test_advised_sampling_is_what_generate_samples_from(settings, given):
    module, prompt = tiny.module(), torch.tensor([[1, 2, 3]])
    module.generation_config = GenerationConfig(**settings)
    sampling = Sampling.advised(module.generation_config, thinking=False, given=given)
    wanted = {"output_scores": True, "output_logits": True, "return_dict_in_generate": True}
    step = module.generate(prompt, max_new_tokens=1, do_sample=True, **given, **wanted)
    draws = [(i + 0.5) / 2000 for i in range(2000)]
    chosen = torch.tensor(sampling.choose(step.logits[0].expand(2000, -1), draws, []))
    shares = chosen.bincount(minlength=module.config.vocab_size) / 2000
    torch.testing.assert_close(shares, step.scores[0][0].softmax(-1), atol=1e-3, rtol=0)


def test_a_checkpoint_that_does_not_sample_is_greedy_unless_it_thinks():
    assert Sampling.advised(GenerationConfig(), thinking=False) == Sampling()
    assert Sampling.advised(GenerationConfig(), thinking=True) == Sampling(0.6, 0.95, 50)
