"""The verdict at every cut of a real 700-token trace, beside transformers.

The peers are given their tokens; our time includes cutting and tokenising. The first peer reads the
trace once, and crops its cache back to each cut. The second makes a pass for each cut, so it is
timed on every fourth and scaled up by tokens.
"""

from functools import partial
from pathlib import Path

import torch
from setting import compared, timed

from darapti.engine.tree import overlap
from darapti.runs.folder import Folder
from darapti.tracing.thinker import Thinker

TRACES = Path(__file__).parent.parent / "results/thinking/thinking"
TOKENS = 700
SAMPLED = 4


def _margin(query, feed):
    """`feed` gives the logits at the prompt's last token and at each of a stem's."""
    read = {stem: feed(stem).float().log_softmax(-1) for stem in query.stems}

    def log_prob(label):
        own = next(rows for stem, rows in read.items() if stem[: len(label) - 1] == label[:-1])
        return own[range(len(label)), list(label)].sum()

    valid, invalid = (torch.stack([*map(log_prob, own)]).logsumexp(0) for own in query.labels)
    return float(valid - invalid)


def _cached(model, queries):
    whole = queries[-1].tokens
    cache = model(torch.tensor([whole]), logits_to_keep=1).past_key_values

    def feed(tokens, stem):
        kept = min(overlap(whole, tokens), len(tokens) - 1)
        cache.crop(kept - cache.get_seq_length())
        rest = torch.tensor([tokens[kept:] + stem])
        return model(rest, past_key_values=cache, logits_to_keep=1 + len(stem)).logits[0]

    return [_margin(query, partial(feed, query.tokens)) for query in reversed(queries)][::-1]


def _afresh(model, queries):
    def feed(tokens, stem):
        return model(torch.tensor([tokens + stem]), logits_to_keep=1 + len(stem)).logits[0]

    return [_margin(query, partial(feed, query.tokens)) for query in queries]


def trace(setting):
    local = setting.subject
    rows = Folder(TRACES).rows()
    row = min(rows, key=lambda row: abs(len(local.chat.tokens(row["reply"])) - TOKENS))
    thinker = Thinker(local, {"en": local.task.lead_ins["en"]})
    prompt = thinker.prompt(row)
    queries = thinker.cuts(prompt, thinker.reasoning(prompt, row["reply"]))
    model, some = setting.plain_model(), queries[SAMPLED // 2 :: SAMPLED]
    cached, theirs = timed(partial(_cached, model), queries)
    afresh, slow = timed(partial(_afresh, model), some, warm=0)
    slow *= sum(len(q.tokens) for q in queries) / sum(len(q.tokens) for q in some)
    ((path,),), ours = timed(lambda rows: list(thinker.paths(rows)), [row])
    margins = torch.tensor(path["margins"])
    error = max(
        (margins - torch.tensor(cached)).abs().max(),
        (margins[SAMPLED // 2 :: SAMPLED] - torch.tensor(afresh)).abs().max(),
    )
    more = {"tokens": len(local.chat.tokens(row["reply"])), "ratio_to_a_pass_each": slow / ours}
    return compared("transformers, with its cache", ours, theirs, len(queries), error, **more)
