"""Which continuations a trace still needs. That depends on the rows alone, so a run resumes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from darapti.rows import Row
from darapti.stimuli.item import Item
from darapti.tracing.record import (
    ANNOUNCEMENT,
    SEARCH,
    START,
    STEERED,
    WITH,
    WITHOUT,
    Trace,
    thought_arms,
)
from darapti.tracing.search import Search
from darapti.tracing.sentences import followed
from darapti.tracing.thoughts import DECIDING, Thoughts


@dataclass(frozen=True)
class Branch:
    """One continuation that is to be sampled."""

    trace: Row
    arm: str
    sample: int
    cut: int
    kept: str
    """The trace's own reply up to the cut."""
    begun: str
    """That, with any edit."""
    stream: str
    """Branches of one trace, stream and sample draw the same random number at each position."""

    @property
    def id(self) -> str:
        return f"{self.arm}/{self.sample}/{self.trace['id']}"

    @property
    def mark(self) -> int:
        """Of the tokens that it writes, by which they are steered."""
        return 1 + STEERED.index(self.arm) if self.arm in STEERED else 0

    def row(self, **fields: object) -> Row:
        place = {"trace": self.trace["id"], "arm": self.arm, "sample": self.sample, "cut": self.cut}
        edit = {"put_in": self.begun[len(self.kept) :].strip()} if self.begun != self.kept else {}
        return {"id": self.id, "stage": "sample", **place, **edit, **fields}


@dataclass(frozen=True)
class Design:
    resamples: int
    """For each step of the search. Its result gets twice as many, and an edit half."""
    thoughts: Thoughts
    steers: bool
    neutral: Callable[[str, str], str]
    """From a thought and its language, to a neutral text of its length."""

    @property
    def edit_samples(self) -> int:
        return max(1, self.resamples // 2)

    def wanted(self, trace: Trace) -> Iterator[Branch]:
        """All that can be sampled before any more results are in."""
        if not trace.studied:
            return
        search = Search(trace)
        searching = list(self._search(search)) if self.resamples else []
        yield from searching
        if search.candidate and not searching:
            for arm, cut in ((WITH, search.candidate), (WITHOUT, search.candidate - 1)):
                yield from _lacking(trace, arm, cut, 2 * self.resamples, "test")
        if not (searching and self.thoughts.at == DECIDING):
            yield from self._edits(trace, search.candidate or trace.no_return)
        for arm in STEERED if self.steers else ():
            yield from _lacking(trace, arm, 0, self.edit_samples, "steering")

    def _search(self, search: Search) -> Iterator[Branch]:
        """Each arm has streams of its own, so that its samples are independent evidence."""
        trace = search.trace
        cuts = {START: 0, ANNOUNCEMENT: trace.announcement}
        cuts |= {arm: rows[0]["cut"] for arm, rows in trace.arms.items() if arm.startswith(SEARCH)}
        begun = [
            b for arm, at in cuts.items() for b in _lacking(trace, arm, at, self.resamples, arm)
        ]
        yield from begun
        if not begun and (cut := search.next_cut) is not None:
            arm = f"{SEARCH}-{search.rounds + 1}"
            yield from _lacking(trace, arm, cut, self.resamples, arm)

    def _edits(self, trace: Trace, deciding: int | None) -> Iterator[Branch]:
        cut = self.thoughts.place(trace.length, trace.announcement, deciding)
        if cut is None:
            return
        language = trace.row["language"]
        if self.thoughts.edit == "replace":  # The thought ends as the sentence did.
            old = trace.row["reply"][: trace.path["cuts"][cut + 1]]
            ending = old[len(old.rstrip()) :]
        else:
            ending = ""
        for name in self.thoughts.texts:
            if self.thoughts.edit == "remove":
                # The next sentence is kept, or else the model would only draw this one again.
                removed, following = trace.sentences[cut : cut + 2]
                texts = following, followed(removed, following, language)
            else:
                thought = self.thoughts.text(name, Item.from_row(trace.row))
                texts = thought + ending, self.neutral(thought, language) + ending
            for arm, text in zip(thought_arms(name), texts, strict=True):
                yield from _lacking(trace, arm, cut, self.edit_samples, "thought", text)


def _lacking(
    trace: Trace, arm: str, cut: int, count: int, stream: str, put_in: str = ""
) -> Iterator[Branch]:
    held = {row["sample"] for row in trace.arms.get(arm, ())}
    kept = trace.row["reply"][: trace.path["cuts"][cut]]
    begun = followed(kept, put_in, trace.row["language"]) if put_in else kept
    for sample in range(count):
        if sample not in held:
            yield Branch(trace.row, arm, sample, cut, kept, begun, stream)
