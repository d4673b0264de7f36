"""A run of `trace`, settled before any weights are loaded."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from darapti.asking.local import Local
from darapti.asking.thinking import opened
from darapti.causal.directions import direction_at
from darapti.causal.steering import Conditions
from darapti.errors import UserError, require_positive
from darapti.probing.probed import Probed
from darapti.progress import note
from darapti.rows import Row, digest, plain
from darapti.runs.answers import as_rows, claim, items_identity
from darapti.runs.folder import Folder
from darapti.runs.resuming import complete
from darapti.runs.settings import held_run, settings
from darapti.runs.traces import Traces
from darapti.stimuli.item import Item
from darapti.tracing.branches import Design
from darapti.tracing.marking import Marker
from darapti.tracing.record import traces_of
from darapti.tracing.sentences import sentences
from darapti.tracing.thinker import Steering, Thinker
from darapti.tracing.thoughts import Thoughts, neutral

FORMS = (
    "AAA-1,AAI-2,AAI-1,AAI-1+minor,AAI-1+middle,AAI-3,AAI-3+middle,AAI-3+minor,"
    "crossed:chain1:real:reversed:x0x"
)
TRIPLETS = 4
MOST_OWN_ITEMS = 128
_SAMPLING = ("max_tokens", "temperature", "top_p", "top_k")
_SHARD = 256


@dataclass(frozen=True, kw_only=True)
class Choices:
    resamples: int = 8
    thought: str | Sequence[str] | None = None
    edit: str = "insert"
    at: str | int | None = None
    lead_in: str | None = None
    marker: str | None = None
    marker_server: str | None = None
    site: str | None = None
    dose: float = 1.0
    limit: int | None = None

    def __post_init__(self) -> None:
        require_positive(limit=self.limit)
        if self.resamples < 0:
            raise UserError(f"resamples must be 0 or more, not {self.resamples}.")
        if not 0 <= self.dose < math.inf:
            raise UserError(f"dose must be 0 or more, not {self.dose}.")


class _Replies(Folder):
    """A run of `trace` holds traces too, among its other rows."""

    def rows(self) -> list[Row]:
        return [row for row in super().rows() if row.get("stage", "trace") == "trace"]


def _open(model: str | Path, given: Mapping[str, Any], saved: Traces | None) -> Local:
    """On a few triplets, and under the settings of any saved traces."""
    given = {name: value for name, value in given.items() if value is not None}
    if given.get("force_answer"):
        raise UserError("`trace` closes every trace that is cut off. Drop --force-answer.")
    if saved:
        manifest = saved.folder.manifest
        made = {name: manifest["generation"].get(name) for name in _SAMPLING}
        if made["temperature"] == 0:  # Greedy traces are sampled again as any others are.
            made = {"max_tokens": made["max_tokens"]}
        few = {} if "items" in manifest else {"triplets": TRIPLETS}
        return Local.open(model, saved.as_asked(made | few | given))
    usual = {} if "items" in given else {"forms": FORMS, "triplets": TRIPLETS}
    if not given.keys() & {"items", "terms"}:
        usual["languages"] = "en"
    return Local.open(model, settings(usual | given | {"generate": True}))


@dataclass(frozen=True)
class TracePlan:
    local: Local
    choices: Choices
    items: Sequence[Item]
    saved: Traces | None
    replies: Mapping[str, Row]
    """The saved ones, by id."""
    thoughts: Thoughts
    marker: Marker
    probed: Probed | None

    @classmethod
    def of(
        cls,
        model: str | Path,
        choices: Choices,
        given: Mapping[str, Any],
        traces: str | Path | None = None,
        probed: Probed | None = None,
    ) -> "TracePlan":
        saved = Traces(_Replies(Traces.at(traces).folder.path)) if traces else None
        local = _open(model, given, saved)
        if local.interventions:
            raise UserError("`trace` makes its own edits. Leave `intervene` first.")
        if not probed and (choices.site or choices.dose != Choices.dose):
            raise UserError("--site and --dose apply to a direction. Add --direction.")
        items, replies = local.options.build_items(), {}
        if saved:
            rows = saved.rows(items, local.chat.template)
            replies = {row["id"]: row for row in rows if not row["reading"]}
            items = [Item.from_row(replies[id]) for id in sorted(replies)]
        limit = choices.limit or (MOST_OWN_ITEMS if local.options.items else len(items))
        count = len(saved.folder.rows()) if saved else len(items)
        if limit < len(items):
            items = [items[i * len(items) // limit] for i in range(limit)]
        if len(items) < count and not choices.limit:
            more = "--limit" if local.options.items else "--triplets and --forms"
            note(f"Taking {len(items):,} of {count:,} traces. Choose others with {more}.")
        local.check(items)
        thoughts = Thoughts.of(choices.thought, choices.edit, choices.at, items)
        texts = [text for own in thoughts.texts.values() for text in own.values()]
        local.chat.require_plain("\n".join([*texts, choices.lead_in or ""]))
        marker = Marker.of(choices.marker, choices.marker_server, local.options)
        return cls(local, choices, items, saved, replies, thoughts, marker, probed)

    @cached_property
    def design(self) -> Design:
        chat = self.local.chat
        control = cache(partial(neutral, length=lambda text: len(chat.tokens(text))))
        steers = bool(self.probed and self.choices.dose)
        return Design(self.choices.resamples, self.thoughts, steers, control)

    def _steering(self) -> tuple[Steering | None, Row]:
        """With what it adds to the run's identity."""
        if not (probed := self.probed):
            return None, {}
        local, site, dose = self.local, self.choices.site, self.choices.dose
        place = probed.best(site and local.sites[site].name)
        read, written = probed.direction(place), direction_at(probed, place)
        if not (read.vector.any() and written.vector.any()):
            raise UserError(f"The classes do not differ at {place}. Name a later --site.")
        written.require_related(local.basis(generates=True), local.name)
        conditions = Conditions.of(
            local.sites[place.site], written.vector, (dose, -dose),
            random=1, seed=local.options.seed, eraser=None,
        )  # fmt: skip
        identity: Row = {"direction": digest(plain(written.vector)), "contrast": probed.contrast}
        identity |= {"site": place.site, "dose": dose, "found": read.found}
        return Steering(read.unit.flatten(), conditions), identity

    def _require_reasoning(self) -> None:
        local = self.local
        if not local.reasons:
            raise UserError(
                f"{local.name} does not reason before it answers. Name the mode :thinking, or "
                "add --prompt cot."
            )
        if local.options.temperature is None and local.sampling.temperature == 0:
            local.options = replace(
                local.options, temperature=0.6, top_p=local.options.top_p or 0.95
            )
        if local.sampling.temperature == 0 and self.choices.resamples:
            raise UserError("Greedy samples would all be the same. Set --temperature above 0.")

    @contextmanager
    def run(self, out: str | Path | None) -> Iterator[Folder]:
        """The folder with all its rows, while it is still locked."""
        local, choices, judge = self.local, self.choices, self.marker.judge
        try:
            local.resume(held_run(out))
            self._require_reasoning()
            steering, steered = self._steering()
            identity = {
                **items_identity(local, "trace"),
                **({"traces": self.saved.identity(local)["traces"]} if self.saved else {}),
                **{name: getattr(choices, name) for name in ("resamples", "lead_in", "marker")},
                "thoughts": self.thoughts.texts,
                "edit": self.thoughts.edit,
                "at": self.thoughts.at,
                **steered,
            }
            with claim(local, out, identity, title="trace") as folder:
                self._add_rows(folder, steering)
                local.unload()
                yield folder
        finally:
            local.unload()
            if judge:
                judge.unload()

    def _add_rows(self, folder: Folder, steering: Steering | None) -> None:
        local = self.local
        complete(folder, {item.id: item for item in self.items}, self._traces, "Traces")
        rows = sorted(_staged(folder, "trace"), key=lambda row: row["id"])
        languages = {f"lead-in/{row['language']}": row["language"] for row in rows}
        complete(folder, languages, partial(self._lead_ins, rows), "Lead-in", unit="language")
        lead_ins = {row["language"]: row["lead_in"] for row in _staged(folder, "lead-in")}
        thinker = Thinker(local, lead_ins, steering)
        wanted = {f"path/{row['id']}": row for row in rows}
        complete(folder, wanted, partial(local.map, thinker.paths, size=4), "Paths", unit="trace")
        cuts = {row["trace"]: row["cuts"] for row in _staged(folder, "path")}
        wanted = {f"marks/{row['id']}": row | {"cuts": cuts[row["id"]]} for row in rows}
        complete(folder, wanted, self._marks, "Sentences", unit="trace")
        work = partial(local.map, thinker.continuations, size=_SHARD)
        while branches := {
            branch.id: branch
            for trace in traces_of(folder.rows())
            for branch in self.design.wanted(trace)
        }:
            complete(folder, branches, work, "Continuations", unit="sample")

    def _traces(self, items: Sequence[Item]) -> Iterator[list[Row]]:
        thinker = Thinker(self.local, {})
        saved = [[self.replies[item.id] for item in items]] if self.saved else None
        for rows in saved or as_rows(self.local.ask(items), items):
            whole = (row | {"stage": "trace", "reply": opened(row["reply"])} for row in rows)
            yield list(map(thinker.fitted, whole))

    def _lead_ins(self, rows: Sequence[Row], languages: Sequence[str]) -> Iterator[list[Row]]:
        for language in languages:
            if (text := self.choices.lead_in) is None:
                own = [row for row in rows if row["language"] == language]
                text = self.local.call(partial(Thinker(self.local, {}).lead_in, own))
            id = f"lead-in/{language}"
            yield [{"id": id, "stage": "lead-in", "language": language, "lead_in": text}]

    def _marks(self, rows: Sequence[Row]) -> Iterator[list[Row]]:
        judge = self.marker.judge
        if isinstance(judge, Local):  # One model at a time.
            self.local.unload()
        texts = {row["id"]: (sentences(row["reply"], row["cuts"]), row["language"]) for row in rows}
        for id, fields in self.marker.mark(texts, self.local.options.asking.answers):
            yield [{"id": f"marks/{id}", "stage": "marks", "trace": id, **fields}]
        if judge:
            judge.unload()


def _staged(folder: Folder, stage: str) -> list[Row]:
    return [row for row in folder.rows() if row["stage"] == stage]
