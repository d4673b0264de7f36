import pytest
import tiny
import torch
from engine.test_generation import generate
from engine.test_scoring import prompts

from darapti.engine.model import Model
from darapti.engine.restart import CleanPass, LastPass
from darapti.engine.sampling import Sampling
from darapti.engine.scoring import Query, score

LABELS = (((5,),), ((6,),))
THRESHOLD = 32


def longrope():
    factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    return tiny.module(
        "phi3",
        original_max_position_embeddings=THRESHOLD,
        rope_parameters={"rope_type": "longrope", "rope_theta": 1e4, **factors},
    )


def dynamic():
    rope = {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 4.0}
    return tiny.module(max_position_embeddings=THRESHOLD, rope_parameters=rope)


def alone(build, tokens):
    logits = build()(torch.tensor([tokens])).logits[0, -1].detach()
    return float(logits[5] - logits[6])


@pytest.mark.parametrize("build", [longrope, dynamic])
def test_a_margin_is_that_of_the_prompt_alone(build):
    longest = prompts()[0]
    sequences = [longest[:n] for n in (45, 10, THRESHOLD + 1, THRESHOLD, 40)]
    queries, model, last = [Query(s, LABELS) for s in sequences], Model(build()), LastPass()
    expected = pytest.approx([alone(build, tokens) for tokens in sequences], abs=2e-4)
    assert score(model, queries).margins.tolist() == expected
    assert [CleanPass(model, query, last=last).margin for query in queries] == expected


@pytest.mark.parametrize("build", [longrope, dynamic])
def test_a_reply_does_not_depend_on_the_batch(build):
    sequences = [prompts()[0][:n] for n in (45, 4, 18, 25, THRESHOLD)]
    together = generate(Model(build()), sequences, Sampling(), rows=8)
    for reply in together:
        assert reply.tokens == generate(Model(build()), [reply.prompt], Sampling())[0].tokens
    assert any(len(reply.prompt) < THRESHOLD < reply.length - 2 for reply in together)


def test_a_reply_that_crosses_the_threshold_is_what_whole_passes_give():
    (reply,) = generate(Model(longrope()), [prompts()[0][:25]], Sampling())
    module, tokens = longrope(), list(reply.prompt)
    for _ in reply.tokens:
        tokens.append(int(module(torch.tensor([tokens])).logits[0, -1].argmax()))
    assert tokens == [*reply.prompt, *reply.tokens] and len(tokens) > THRESHOLD + 2
