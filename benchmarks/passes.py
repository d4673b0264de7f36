"""Scoring, capture and generation. Our time includes building and tokenising the prompts."""

from itertools import groupby
from random import Random

import torch
from setting import compared, timed

from darapti.engine import scoring
from darapti.engine.generation import Generator, Reply
from darapti.engine.sampling import Sampling


def _ours(subject, items, sites=()):
    prompts = subject.encode(items)
    queries = [subject.query(i, p, ["answer"]) for i, p in zip(items, prompts, strict=True)]
    return scoring.score(subject.model(), queries, sites=sites)


def score(setting):
    """lm-eval gets the same tokens, and shares one pass between labels of one token."""
    from lm_eval.models.huggingface import HFLM

    subject, items = setting.subject, setting.options.items()
    labels = subject.labels(setting.language)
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

    scores, ours = timed(lambda part: _ours(subject, part), items)
    margins, theirs = timed(harness, subject.encode(items))
    return compared("lm-eval", ours, theirs, len(items), (scores.margins - margins).abs().max())


def capture(setting):
    """The last token's residuals at every layer. The error is relative to their norm."""
    subject, items = setting.subject, setting.options.items()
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

    scores, ours = timed(lambda part: _ours(subject, part, sites), items)
    expected, theirs = timed(lens, subject.encode(items))
    found = torch.cat([scores.activations[site] for site in sites], 1)
    error = ((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max()
    return compared("TransformerLens", ours, theirs, len(items), error)


def generate(setting):
    """Greedy replies of 8 to 128 tokens. Neither side knows the lengths beforehand.

    The peer takes length-sorted batches of 32, and stops each row at its length. The error is the
    number of replies that differ.
    """
    subject, plain = setting.subject, setting.plain_model()
    draw = Random(0)
    prompts = subject.encode(setting.options.items()[:64])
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

    for warm_up in (refilling, batched):
        warm_up([(jobs[0][0], 4)])
    (replies, ours), (expected, theirs) = (timed(job, jobs, 0) for job in (refilling, batched))
    error = sum(a != b for a, b in zip(replies, expected, strict=True))
    tokens = sum(map(len, replies))
    return compared("transformers generate", ours, theirs, len(jobs), error, tokens=tokens)
