"""Scoring, capture, replay and generation. Our time includes making and tokenising prompts."""

from contextlib import ExitStack
from copy import deepcopy
from itertools import groupby
from os.path import commonprefix
from random import Random

import torch
from setting import compared, timed
from torch.nn.utils.rnn import pad_sequence

from darapti.engine import scoring
from darapti.engine.generation import Generator, Reply
from darapti.engine.sampling import Sampling


def _ours(subject, items, sites=()):
    queries = [subject.query(prompt, ["answer"]) for prompt in subject.encode(items)]
    return scoring.score(subject.model(), queries, sites=sites)


def score(setting):
    """lm-eval gets the same tokens, and shares one pass between labels of one token."""
    from lm_eval.models.huggingface import HFLM

    subject = setting.subject
    labels = setting.labels
    peer = HFLM(setting.plain_model(), tokenizer=subject.chat.tokenizer, batch_size=16)

    def harness(prompts):
        requests = [
            (None, list(prompt.tokens), list(label))
            for prompt in prompts
            for label in labels[0] + labels[1]
        ]
        found = peer._loglikelihood_tokens(requests, disable_tqdm=True)
        table = torch.tensor([log_prob for log_prob, _ in found]).view(len(prompts), -1)
        return table[:, : len(labels[0])].logsumexp(1) - table[:, len(labels[0]) :].logsumexp(1)

    return _beside(setting, "lm-eval", harness)


def _beside(setting, name, peer):
    subject, items = setting.subject, setting.options.build_items()
    prompts = subject.encode(items)
    margins, theirs = timed(peer, prompts)
    scores, ours = timed(lambda part: _ours(subject, part), items)
    stems = scoring.Query((), setting.labels).stems
    limit = setting.limit([prompt.tokens + stem for prompt in prompts for stem in stems])
    error = (scores.margins - margins).abs().max()
    return compared(name, ours, theirs, len(items), error, share_of_limit=limit / ours)


def _batched(model, prompts, labels, cached=0):
    """Margins from length-sorted batches, after one pass over the first `cached` tokens."""
    stems = scoring.Query((), labels).stems
    jobs = sorted(((p, stem) for p in prompts for stem in stems), key=lambda j: len(j[0] + j[1]))
    prefix = model.base_model(torch.tensor([prompts[0][:cached]])) if cached else None
    found = {}
    for batch in (jobs[i : i + 32] for i in range(0, len(jobs), 32)):
        cache = None
        if prefix:
            cache = deepcopy(prefix.past_key_values)
            cache.batch_repeat_interleave(len(batch))
        # Padding on the right needs no mask, as no earlier token can see it.
        tokens = pad_sequence([torch.tensor(p[cached:] + stem) for p, stem in batch], True)
        hidden = model.base_model(tokens, past_key_values=cache, use_cache=bool(cache))[0]
        read = [
            h[len(p) - cached - 1 :][: len(s) + 1] for h, (p, s) in zip(hidden, batch, strict=True)
        ]
        log_probs = model.lm_head(torch.cat(read)).float().log_softmax(-1)
        for (prompt, stem), own in zip(batch, log_probs.split(list(map(len, read))), strict=True):
            for label in labels[0] + labels[1]:
                if stem[: len(label) - 1] == label[:-1]:
                    found[prompt, label] = own[range(len(label)), list(label)].sum()
    valid, invalid = (
        torch.tensor([[found[p, label] for label in strings] for p in prompts]).logsumexp(1)
        for strings in labels
    )
    return valid - invalid


def cache(setting):
    """transformers, with the keys and values of each triplet's common prefix reused by hand."""
    model, labels = setting.plain_model(), setting.labels
    size = len(setting.options.patterns)

    def reusing(encoded):
        prompts = [prompt.tokens for prompt in encoded]
        groups = (prompts[i : i + size] for i in range(0, len(prompts), size))
        shared = ((group, len(commonprefix(group)) - 1) for group in groups)  # noqa: RUF071
        return torch.cat([_batched(model, group, labels, cached) for group, cached in shared])

    return _beside(setting, "transformers with a prefix cache", reusing)


def unshared(setting):
    """Random prompts of 40 to 200 tokens, beside plain batches."""
    subject, model, draw = setting.subject, setting.plain_model(), Random(0)
    labels, count = setting.labels, 16 * setting.triplets
    prompts = [
        tuple(draw.choices(range(100, 20000), k=draw.randint(40, 200))) for _ in range(count)
    ]
    margins, theirs = timed(lambda part: _batched(model, part, labels), prompts)
    queries = [scoring.Query(prompt, labels) for prompt in prompts]
    scores, ours = timed(lambda part: scoring.score(subject.model(), part), queries)
    error, share = (scores.margins - margins).abs().max(), setting.limit(prompts) / ours
    return compared("transformers batches", ours, theirs, count, error, share_of_limit=share)


def replay(setting):
    """Eight prompts, each with 500 tokens of trace, read at every layer at the trace's end."""
    subject, model, draw = setting.subject, setting.plain_model(), Random(0)
    prompts = subject.encode(setting.options.build_items()[:8])
    traces = [p.tokens + tuple(draw.choices(range(100, 20000), k=500)) for p in prompts]
    sites = subject.sites.select(["resid_pre"])

    def plain(part):
        passes = (model.base_model(torch.tensor([t]), output_hidden_states=True) for t in part)
        return torch.stack([torch.cat(p.hidden_states[:-1])[:, -1] for p in passes]).float()

    def replayed(part):
        queries = [scoring.Query(trace, (), (len(trace) - 1,)) for trace in part]
        return torch.cat(
            list(scoring.score(subject.model(), queries, sites=sites).activations.values()), 1
        )

    (expected, theirs), (found, ours) = timed(plain, traces, 1), timed(replayed, traces, 1)
    error = ((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max()
    share = setting.limit(traces) / ours
    return compared("transformers", ours, theirs, len(traces), error, share_of_limit=share)


def capture(setting):
    """The last token's residuals at every layer. The error is relative to their norm."""
    subject, items = setting.subject, setting.options.build_items()
    sites, bridge = subject.sites.select(["resid"]), setting.bridge()
    names = [site.name for site in sites]

    def lens(prompts):
        """In batches of equal length, so that no time goes on padding."""
        found = [None] * len(prompts)
        order = sorted(range(len(prompts)), key=lambda i: len(prompts[i].tokens))
        for _, alike in groupby(order, lambda i: len(prompts[i].tokens)):
            for batch in torch.tensor(list(alike)).split(16):
                tokens = torch.tensor([prompts[i].tokens for i in batch])
                _, cache = bridge.run_with_cache(tokens, names_filter=names, return_type=None)
                for row, i in enumerate(batch):
                    found[i] = torch.stack([cache[name][row, -1] for name in names])
        return torch.stack(found).float()

    expected, theirs = timed(lens, subject.encode(items))
    scores, ours = timed(lambda part: _ours(subject, part, sites), items)
    found = torch.cat([scores.activations[site] for site in sites], 1)
    error = ((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max()
    share = setting.limit([prompt.tokens for prompt in subject.encode(items)]) / ours
    return compared("TransformerLens", ours, theirs, len(items), error, share_of_limit=share)


def generate(setting):
    """Greedy replies of 8 to 128 tokens. Neither side knows the lengths beforehand.

    The peer takes length-sorted batches of 32, and stops each row at its length. The error is the
    number of replies that differ.
    """
    subject, plain = setting.subject, setting.plain_model()
    draw = Random(0)
    prompts = subject.encode(setting.options.build_items()[:64])
    jobs = [(p.tokens, min(128, 8 + int(draw.expovariate(1 / 40)))) for p in prompts]

    def refilling(part):
        replies = [Reply(i, tokens, length, Random(0)) for i, (tokens, length) in enumerate(part)]
        list(Generator(subject.model(), Sampling(), ())(replies, 512))
        return [reply.tokens for reply in replies]

    def batched(part):
        found = {}
        ordered = sorted(part, key=lambda job: len(job[0]))
        for start in range(0, len(ordered), 32):
            batch = ordered[start : start + 32]
            width = len(batch[-1][0])
            tokens = plain.generate(
                torch.tensor([[0] * (width - len(p)) + list(p) for p, _ in batch]),
                attention_mask=torch.tensor(
                    [[0] * (width - len(p)) + [1] * len(p) for p, _ in batch]
                ),
                max_new_tokens=max(length for _, length in batch),
                do_sample=False,
                eos_token_id=None,
            )
            found |= {
                job: row[width:][: job[1]].tolist() for job, row in zip(batch, tokens, strict=True)
            }
        return [found[job] for job in part]

    def warmed(job):
        job([(jobs[0][0], 4)])
        return timed(job, jobs, 0)

    (expected, theirs), (replies, ours) = warmed(batched), warmed(refilling)
    error = sum(a != b for a, b in zip(replies, expected, strict=True))
    tokens = sum(map(len, replies))
    return compared("transformers generate", ours, theirs, len(jobs), error, tokens=tokens)


def precision(setting):
    """How far margins move from float32's, in nats. TF32 is emulated: the factors of each linear
    layer are cut to its 10 bits, to the nearest and toward zero, as a GPU may do either."""
    subject = setting.subject
    model, items = subject.model(), setting.options.build_items()
    exact = _ours(subject, items).margins
    layers = [layer for layer in model.module.modules() if isinstance(layer, torch.nn.Linear)]

    def moved():
        gaps = (_ours(subject, items).margins - exact).abs()
        return {"max": float(gaps.max()), "mean": float(gaps.mean())}

    found = {"count": len(items), "spread": float(exact.std())}
    for name, half in {"tf32": 0x1000, "tf32_truncated": 0}.items():

        def cut(tensor, half=half):
            return ((tensor.view(torch.int32) + half) & ~0x1FFF).view(torch.float32)

        with ExitStack() as hooks:
            for layer in layers:  # Weights that were saved in half precision lose nothing.
                layer.weight.copy_(cut(layer.weight))
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, x: cut(x[0])))
            found[name] = moved()
    subject.weights.dtype = "bfloat16"
    del model, layers
    return found | {"bfloat16": moved()}
