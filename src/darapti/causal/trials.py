"""What `patch` and `steer` share: a prompt's margin under edits, also for a model that reasons."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from torch import Tensor

from darapti.asking.chat import Encoded
from darapti.asking.local import Local
from darapti.asking.questions import Question, concluded
from darapti.asking.traces import before_verdict
from darapti.causal.pairs import OwnText
from darapti.causal.patching import Margins
from darapti.engine.model import Edit, Model
from darapti.engine.restart import CleanPass, LastPass
from darapti.engine.scoring import Query
from darapti.engine.sites import Site
from darapti.errors import UserError, require_choice
from darapti.options import Options
from darapti.progress import progress
from darapti.runs.folder import Folder, Row
from darapti.runs.traces import Traces
from darapti.stimuli.item import Item
from darapti.stimuli.text import Text
from darapti.stimuli.triplets import Triplet, balanced_sample

TRIPLETS = 4
WAYS = ("replay", "regenerate")
_SAVED_FIELDS = ("prompt", "reply", "verdict", "status")


@dataclass(frozen=True)
class Trial:
    id: str
    """Trials of one id sample alike."""
    language: str
    prompt: Encoded
    query: Query


@dataclass(frozen=True)
class Bench:
    """Replaying scores the labels after a trace that is cut before its verdict. Regenerating
    samples a new reply under each edit, whose margin is 1 for valid and -1 for invalid."""

    subject: Local
    options: Options
    way: str
    saved: Traces | None = None
    last: LastPass = field(default_factory=LastPass)

    @classmethod
    def of(
        cls, model: str | Path, options: Options, way: str, traces: str | Path | None = None
    ) -> "Bench":
        require_choice("way to treat thinking", way, WAYS)
        if options.server or options.samples > 1:
            raise UserError("Interventions need a local model and one sample of each item.")
        saved = Traces.at(traces) if traces else None
        options = (
            saved.as_asked(
                {
                    f.name: v
                    for f in options.__dataclass_fields__.values()
                    if f.name != "FILES" and (v := getattr(options, f.name)) != f.default
                }
            )
            if saved
            else options
        )
        subject = Local.open(model, options)
        if saved and (way != "replay" or not subject.reasons):
            raise UserError("--traces applies to --thinking replay, in a model that reasons.")
        if subject.interventions:
            raise UserError("`patch` and `steer` make their own edits. Leave `intervene` first.")
        subject.check(options.build_items())
        return cls(subject, options, way if subject.reasons else WAYS[options.generate], saved)

    @property
    def regenerates(self) -> bool:
        return self.way == "regenerate"

    @property
    def model(self) -> Model:
        return self.subject.model(generates=self.regenerates)

    def identity(self) -> Row:
        dtype = self.subject.hardware(generates=self.regenerates).dtype
        return {
            **self.subject.identity,
            **self.options.identity(completion=self.subject.completes),
            **(self.saved.identity(self.subject) if self.saved else {}),
            "thinking": self.way,
            "dtype": dtype,
        }

    def available(self, sides: Sequence[Item | OwnText]) -> set[str]:
        """The ids of those that can be run: with saved traces, those that reached a verdict."""
        ids = {side.id for side in sides}
        if self.saved and not (ids := ids & self._saved_rows(sides).keys()):
            raise UserError(f"No trace of these items in {self.saved.folder.path} gave a verdict.")
        return ids

    def _saved_rows(self, sides: Sequence[Item | OwnText]) -> dict[str, Row]:
        items = [side for side in sides if isinstance(side, Item)]
        rows = self.saved.rows(items) if self.saved else []
        return {row["id"]: row for row in rows if concluded(row)}

    def trial(self, side: Item | OwnText, trace: str | None = None) -> Trial:
        subject = self.subject
        own = (
            side
            if isinstance(side, Item)
            else Question(side.id, Text(side.text, {}), side.language)
        )
        (prompt,) = subject.encode([own])
        if trace is not None:
            answers = self.options.asking.answers
            prompt = subject.continued(prompt, before_verdict(trace, side.language, answers))
        return Trial(side.id, side.language, prompt, subject.query(prompt))

    def traces(self, folder: Folder, sides: Sequence[Item | OwnText]) -> dict[str, str]:
        """The unedited reasoning for each prompt, where it is to be replayed. It is made once."""
        if self.regenerates or not self.subject.reasons:
            return {}
        held = {row["id"] for row in folder.rows()}
        lacking = [side for side in dict.fromkeys(sides) if f"trace/{side.id}" not in held]
        saved = self._saved_rows(sides)
        folder.append(
            _trace_row(side.id, {key: saved[side.id][key] for key in _SAVED_FIELDS})
            for side in lacking
            if side.id in saved
        )
        todo = [self.trial(side) for side in lacking if side.id not in saved]
        with progress("Traces", len(todo)) as bar:
            for row in self.subject.map(self._trace_rows, todo, 64 * self.subject.batch_scale):
                folder.append([row])
                bar.update()
        return {row["id"][len("trace/") :]: row["reply"] for row in folder.rows() if "reply" in row}

    def _trace_rows(self, trials: Sequence[Trial]) -> Iterator[Row]:
        for i, fields in self._answers(trials, ()):
            yield _trace_row(trials[i].id, fields)

    def basis(self) -> Tensor:
        return self.subject.basis(generates=self.regenerates)

    def start(self, trial: Trial, sites: Sequence[Site] = ()) -> tuple[CleanPass, Margins]:
        clean = CleanPass(self.model, trial.query, sites, self.last)
        return clean, partial(self._regenerated, trial) if self.regenerates else clean.margins

    def _regenerated(
        self, trial: Trial, variants: Sequence[Query], edits: Sequence[Edit], layer: int
    ) -> list[float]:
        replies = dict(self._answers([replace(trial, query=query) for query in variants], edits))
        signs = {"valid": 1.0, "invalid": -1.0, None: float("nan")}
        return [signs[replies[i]["verdict"]] for i in range(len(variants))]

    def _answers(self, trials: Sequence[Trial], edits: Sequence[Edit]) -> Iterator[tuple[int, Row]]:
        return self.subject.generate([(replace(t.prompt, id=t.id), t.query) for t in trials], edits)


def _trace_row(id: str, fields: Row) -> Row:
    return {"id": f"trace/{id}", "stage": "trace", **fields}


def held_out(options: Options, probed: Folder | None) -> list[Triplet]:
    """The first triplets that share no term with those that a direction was fitted or chosen on."""
    seen: set[str] = set()
    if probed:
        splits = probed.read_json("probes.json")["splits"]
        used = {*splits.get("fit", ()), *splits.get("choose", ())}
        items = (Item.from_row(row) for row in probed.rows() if row["triplet"] in used)
        seen = {term for item in items for terms in item.mentions.values() for term in terms}
    spent = {t.id for t in options.all_triplets if seen & set(t.terms.values())}
    if not (fresh := [t for t in options.all_triplets if t.id not in spent]):
        raise UserError("The direction has seen every triplet of these terms. Add some.")
    sample = balanced_sample(fresh, options.language_codes, options.triplets or TRIPLETS)
    options.items_of(sample)
    return sample
