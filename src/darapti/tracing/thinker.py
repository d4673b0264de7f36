"""All that `trace` asks of a model's weights: the labels at each cut, and continuations."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean

from torch import Tensor

from darapti.asking.answering import ENOUGH
from darapti.asking.chat import Encoded
from darapti.asking.local import Local
from darapti.asking.questions import concluded, scored_fields
from darapti.asking.writing import Writer
from darapti.causal.steering import Conditions
from darapti.engine.generation import Generator, Reply
from darapti.engine.scoring import Query, Scores, score
from darapti.rows import Row
from darapti.stimuli.item import Item
from darapti.stimuli.prompts import answer_cue
from darapti.stimuli.text import Text
from darapti.tracing.branches import Branch
from darapti.tracing.marking import by_phrases, stated
from darapti.tracing.sentences import Reasoning

_CLOSING_TOKENS = 48
"""Room in the context for closing the thinking, a lead-in and a label."""
_TRIED = 3
_SHORT_CLAUSE = 30


@dataclass(frozen=True)
class Steering:
    reader: Tensor
    """The unit vector along which activations are read."""
    conditions: Conditions
    """No change, and then what each of STEERED adds at every token that the model writes."""


@dataclass(frozen=True)
class Thinker:
    local: Local
    lead_ins: Mapping[str, str]
    """By language: what stands between the closed thinking and a label."""
    steering: Steering | None = None

    def prompt(self, row: Row) -> Encoded:
        (prompt,) = self.local.encode([Item.from_row(row)])
        return prompt

    def reasoning(self, prompt: Encoded, reply: str) -> Reasoning:
        thinks = self.local.mode == "thinking"
        return Reasoning.of(reply, prompt.language, prompt.text, thinks=thinks, given=prompt.begun)

    def fitted(self, row: Row) -> Row:
        """A reply that leaves no room in the context for a label is cut off sooner."""
        chat = self.local.chat
        room = self.local.checkpoint.context - _CLOSING_TOKENS - len(self.prompt(row).tokens)
        if len(tokens := chat.tokens(row["reply"])) <= room:
            return row
        cut_off = {"finished": False, "verdict": None, "status": "truncated"}
        return row | cut_off | {"reply": chat.decode(tokens[: max(room, 0)])}

    def lead_in(self, rows: Sequence[Row]) -> str:
        """The model's own way to answer if the labels then hold enough, and else the best cue."""
        language = rows[0]["language"]
        cue, sentence = answer_cue(language), self.local.task.lead_ins.get(language)
        options = ["", sentence, cue] if self.local.mode == "thinking" else [cue, sentence]
        prompts = [(self.prompt(row), row["reply"]) for row in rows]
        traces = [(prompt, self.reasoning(prompt, reply)) for prompt, reply in prompts]
        traces = sorted(traces, key=lambda each: (len(each[1].cuts) < 2, len(each[1].reply)))
        places = [
            (prompt, trace, cut)
            for prompt, trace in traces[:_TRIED]
            for cut in sorted({0, len(trace.cuts) // 2, len(trace.cuts) - 1})
        ]
        tried = [option for option in options if option is not None]
        queries = [
            self._query(prompt, Text(trace.closed(cut, option), {}))
            for option in tried
            for prompt, trace, cut in places
        ]
        held = self._score(queries).log_probs.exp().sum(1).view(len(tried), -1).tolist()
        by_option = dict(zip(tried, held, strict=True))
        enough = (option for option in tried if min(by_option[option]) >= ENOUGH)
        return next(enough, max(tried, key=lambda option: fmean(by_option[option])))

    def paths(self, rows: Sequence[Row]) -> Iterator[list[Row]]:
        """All the cuts of a trace share its tokens, and so are one tree."""
        for row in rows:
            prompt = self.prompt(row)
            reasoning = self.reasoning(prompt, row["reply"])
            queries, count = self.cuts(prompt, reasoning), len(reasoning.cuts)
            if at_once := self._announced_at_once(row, reasoning):
                queries.append(self._query(prompt, Text(at_once, {})))
            scores = self._score(queries, reads=True)
            margins, held = scores.margins.tolist(), scores.log_probs.exp().sum(1).tolist()
            fields = {
                "cuts": reasoning.cuts,
                "unbroken": reasoning.unbroken,
                "margins": _rounded(margins[:count]),
                "label_probabilities": _rounded(held[:count]),
                "verdict": _verdict(scores.log_probs[count - 1]),
                "announced_at_once": margins[-1] if at_once and held[-1] >= ENOUGH else None,
            }
            if self.steering:
                activations = (
                    scores.activations[self.steering.conditions.site][:count, 0].flatten(1).float()
                )
                fields["readings"] = _rounded((activations @ self.steering.reader).tolist())
            yield [{"id": f"path/{row['id']}", "stage": "path", "trace": row["id"], **fields}]

    def cuts(self, prompt: Encoded, reasoning: Reasoning) -> list[Query]:
        """Each is read at the last token of the sentence before it.

        The trace is tokenised once, and then only the last two sentences of each cut, if those
        give the same tokens where they meet.
        """
        lead_in, ends = self.lead_ins[prompt.language], reasoning.cuts
        marked = Text(reasoning.reply[: ends[-1]], {str(cut): end for cut, end in enumerate(ends)})
        whole, queries = self.local.continued(_bare(prompt), marked), []
        for cut, end in enumerate(ends):
            closed, last = reasoning.closed(cut, lead_in), len(reasoning.reply[:end].rstrip())
            if cut > 1:
                start, meet = ends[cut - 2], whole.positions[str(cut - 1)]
                tail = Text(closed[start:], {"cut": last - start, "meet": ends[cut - 1] - start})
                own = self.local.continued(replace(prompt, text="", begun=""), tail)
                at = own.positions["meet"]
                if own.tokens[at - 1 : at + 2] == whole.tokens[meet - 1 : meet + 2]:
                    read = own.positions["cut"] - at + meet
                    queries.append(
                        Query(whole.tokens[:meet] + own.tokens[at:], own.labels, (read,))
                    )
                    continue
            queries.append(self._query(prompt, Text(closed, {"cut": last})))
        return queries

    def _announced_at_once(self, row: Row, reasoning: Reasoning) -> str | None:
        """The model's own words up to its verdict, with no reasoning before them. A model that
        always announces its verdict may be unable to give one in any other way."""
        if not concluded(row):
            return None
        language, answers = row["language"], self.local.options.asking.answers
        words = "|".join(map(re.escape, self.local.task.words[language][row["verdict"]]))
        for sentence in reasoning.sentences:
            if stated(sentence, language, answers) == row["verdict"]:
                word = re.search(rf"(?<![a-zA-Z])(?:{words})", sentence)
                stem = sentence[: word.start()].strip() if word else ""
                if len(stem) > _SHORT_CLAUSE:  # What comes before its last clause may be a reason.
                    stem = re.split("[,;，；]", stem)[-1].strip()
                if 0 < len(stem) <= 2 * _SHORT_CLAUSE and not by_phrases(stem, language):
                    return reasoning.reply[: reasoning.cuts[0]] + stem
        return None

    def _query(self, prompt: Encoded, reply: Text) -> Query:
        whole = self.local.continued(_bare(prompt), reply)
        return Query(whole.tokens, whole.labels, (whole.positions.get("cut"),))

    def _score(self, queries: Sequence[Query], *, reads: bool = False) -> Scores:
        sites = [self.steering.conditions.site] if reads and self.steering else []
        return score(self.local.model(generates=True), queries, sites=sites)

    def continuations(self, branches: Sequence[Branch]) -> Iterator[list[Row]]:
        """Branches that begin alike and draw alike, as controls often do, are sampled once."""
        alike = defaultdict(list)
        for branch in branches:
            begun = branch.trace["id"], branch.begun
            alike[begun, branch.stream, branch.sample, branch.mark].append(branch)
        groups = [alike[key] for key in sorted(alike)]
        local, rows = self.local, {branch.trace["id"]: branch.trace for branch in branches}
        prompts = {id: self.prompt(row) for id, row in rows.items()}
        budget, room = local.budget(local.mode), local.checkpoint.context - _CLOSING_TOKENS

        @cache
        def tokens(id: str, reply: str) -> tuple[int, ...]:
            return local.chat.tokens(_bare(prompts[id]).text + reply)

        replies = []
        for i, (branch, *_) in enumerate(groups):
            id = branch.trace["id"]
            # What is kept has used its share of the budget, and of the random numbers.
            used = max(0, len(tokens(id, branch.kept)) - len(prompts[id].tokens))
            stream = local.stream(f"{id}/{branch.stream}/{branch.sample}")
            for _ in range(used):
                stream.random()
            start = tokens(id, branch.begun)
            left = max(1, min(budget - used, room - len(start)))
            replies.append(Reply(i, start, left, stream, mark=branch.mark))
        steers = self.steering and any(branch.mark for branch in branches)
        edits = [self.steering.conditions.edit] if self.steering and steers else []
        stops = Writer(local.checkpoint, local.chat, local.stream, local.sampling, budget).stops
        generate = Generator(local.model(generates=True), local.sampling, stops, edits)
        for reply in generate(replies, max(len(each.prompt) + each.budget for each in replies)):
            branch = groups[reply.id][0]
            context = tokens(branch.trace["id"], branch.begun)[-4:]
            text = local.chat.decode(reply.tokens, after=context)
            fields = self._read(prompts[branch.trace["id"]], branch.begun + text, reply.finished)
            fields |= {"tokens": len(reply.tokens), "continuation": text}
            yield [each.row(**fields) for each in groups[reply.id]]

    def _read(self, prompt: Encoded, reply: str, finished: bool) -> Row:
        """Where the reply gives no verdict, its thinking is closed and the labels are scored."""
        if verdict := self.local.read(reply, prompt.language, finished=finished)["verdict"]:
            return {"verdict": verdict}
        reasoning = self.reasoning(prompt, reply)
        closed = reasoning.closed(len(reasoning.cuts) - 1, self.lead_ins[prompt.language])
        (log_probs,) = self._score([self._query(prompt, Text(closed, {}))]).log_probs
        return {"verdict": _verdict(log_probs), "forced": True}


def _bare(prompt: Encoded) -> Encoded:
    """Without the start of the reply, which a saved reply has too."""
    return replace(prompt, text=prompt.text.removesuffix(prompt.begun), begun="")


def _verdict(log_probs: Tensor) -> str | None:
    fields = scored_fields(log_probs.tolist(), ("valid", "invalid"))
    return fields["verdict"] if fields["label_probability"] >= ENOUGH else None


def _rounded(values: Sequence[float]) -> list[float]:
    return [round(value, 4) for value in values]
