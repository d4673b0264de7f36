from collections import Counter
from random import Random

import pytest
import tiny
import torch
from engine.test_scoring import prompts
from transformers import (
    GenerationConfig,
    RepetitionPenaltyLogitsProcessor,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

from darapti.engine.generation import Generator, Reply
from darapti.engine.model import Model
from darapti.engine.sampling import Sampling

STOPS = range(0, 300, 12)


def generate(model, sequences, sampling, rows=3):
    replies = [Reply(i, s, 5 + len(s) % 30, Random(str(s))) for i, s in enumerate(sequences)]
    done = list(Generator(model, sampling, STOPS, width=rows)(replies, 120))
    assert sorted(reply.id for reply in done) == list(range(len(sequences)))
    return replies


@pytest.mark.parametrize("in_place", [True, False], ids=["in place", "gathered"])
@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_greedy_replies_equal_plain_generate(architecture, in_place, monkeypatch):
    monkeypatch.setattr("darapti.engine.paged._reads_in_place", lambda _: in_place)
    plain = tiny.module(architecture)
    replies = generate(Model(tiny.module(architecture)), prompts(8), Sampling())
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
