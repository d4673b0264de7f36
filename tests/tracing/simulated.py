"""Responders whose thinking is a rule, so that the truth of every finding is known."""

import math
from dataclasses import dataclass
from random import Random

from darapti.options import Options
from darapti.results.tracing import Tracing
from darapti.runs.folder import Folder
from darapti.stimuli.item import Item
from darapti.tracing.branches import Design
from darapti.tracing.marking import Marker
from darapti.tracing.record import traces_of
from darapti.tracing.sentences import Reasoning
from darapti.tracing.thoughts import USUAL, Thoughts

IDLE = "Let me look again."
EMPTY, MEMBERS = USUAL["empty"]["en"], USUAL["members"]["en"]
PAIRS = "AAI-3+middle,AAI-3+minor"


@dataclass(frozen=True)
class Responder:
    """It writes one of two `thoughts` at random, and its verdict follows that one."""

    thoughts: tuple[str, str] = (EMPTY, MEMBERS)
    length: int = 12

    def own_thought(self, item, random):
        return random.choice(self.thoughts)

    def heard(self, text):
        """Whether the first thought in the text is the permissive one; None if there is none."""
        found = [(text.find(t), i == 1) for i, t in enumerate(self.thoughts) if t in text]
        return min(found)[1] if found else None

    def chance(self, item, text, arm=""):
        """That it goes on to "valid"."""
        return 0.5 if self.heard(text) is None else float(self.heard(text))

    def closed(self, item, text):
        """That it says "valid" if it is stopped here."""
        return self.chance(item, text)

    def at_once(self, item):
        return None

    def reading(self, item, text, random):
        return random.random()

    def reply(self, item, random):
        sentences = [IDLE] * self.length
        sentences.insert(random.randint(1, self.length), self.own_thought(item, random))
        text = " ".join(sentences)
        verdict = "valid" if random.random() < self.chance(item, text) else "invalid"
        return f"<think>\n{text} So it is {verdict}. {IDLE}\n</think>\n\n{verdict}", verdict


def announced(text):
    return next((v == "valid" for v in ("valid", "invalid") if f"So it is {v}." in text), None)


def logit(chance):
    chance = min(max(chance, 0.01), 0.99)
    return math.log(chance / (1 - chance))


def rows_of(responder, items, design, seed):
    rows = []
    for item in items:
        random = Random(f"{seed}/{item.id}")
        reply, verdict = responder.reply(item, random)
        reasoning = Reasoning.of(reply, "en", thinks=True)
        texts = [reply[:cut] for cut in reasoning.cuts]
        closed = (
            responder.closed(item, t) if announced(t) is None else announced(t) for t in texts
        )
        path = {
            "cuts": reasoning.cuts,
            "unbroken": False,
            "margins": [logit(chance) + random.gauss(0, 0.05) for chance in closed],
            "label_probabilities": [1.0] * len(texts),
            "verdict": verdict,
            "announced_at_once": responder.at_once(item),
            "readings": [responder.reading(item, text, random) for text in texts],
        }
        ((_, marks),) = Marker().mark({item.id: (reasoning.sentences, "en")}, None)
        rows += [
            item.to_row() | {"stage": "trace", "reply": reply, "verdict": verdict, "status": "ok"},
            {"id": f"path/{item.id}", "stage": "path", "trace": item.id, **path},
            {"id": f"marks/{item.id}", "stage": "marks", "trace": item.id, **marks},
        ]
    by_id = {item.id: item for item in items}
    while branches := [branch for trace in traces_of(rows) for branch in design.wanted(trace)]:
        for branch in branches:
            item, said = by_id[branch.trace["id"]], announced(branch.begun)
            chance = responder.chance(item, branch.begun, branch.arm) if said is None else said
            draw = Random(f"{seed}/{item.id}/{branch.stream}/{branch.sample}").random()
            rows.append(branch.row(verdict="valid" if draw < chance else "invalid", tokens=1))
    return rows


def run(responder, forms=PAIRS, triplets=30, *, seed=0, resamples=8, steers=False, **edit):
    """The result, with no figure drawn."""
    items: list[Item] = Options(forms=forms, triplets=triplets, languages="en").build_items()
    edit = {"given": None, "edit": "insert", "at": None} | edit
    thoughts = Thoughts.of(**edit, items=items)
    design = Design(resamples, thoughts, steers, lambda thought, language: IDLE)
    identity = {"kind": "trace", "resamples": resamples, "marker": None, "thoughts": thoughts.texts}
    identity |= {"edit": thoughts.edit, "at": thoughts.at}
    if steers:
        identity |= {"direction": "", "contrast": "subject-exists", "site": "blocks.0", "dose": 1}
    own = {"responder": repr(responder), "items": [item.id for item in items], "seed": seed}
    with Folder.claim(None, "simulated", identity | own, {"found": True}) as folder:
        folder.append(rows_of(responder, items, design, seed))
    return Tracing(folder.path)
