"""`evaluate`: the behavioural benchmark."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, overload

from darapti.api.passes import Capture, run_passes
from darapti.api.replies import (
    connect,
    generated,
    require_some_answer,
    sampling_for,
    served,
    shard_size,
)
from darapti.asking.edits import active
from darapti.asking.subject import Subject
from darapti.asking.traces import STEPS
from darapti.errors import UserError, require_choice
from darapti.lists import listed
from darapti.options import Options
from darapti.progress import note, progress
from darapti.results.evaluation import Evaluation
from darapti.results.labelling import Labelling
from darapti.runs.folder import Folder, Row
from darapti.stimuli.families import SPANS
from darapti.stimuli.item import Item
from darapti.stimuli.prompts import require_plain


@overload
def evaluate(model: str | Path, *, arguments: str | Path, **options: Any) -> Labelling: ...
@overload
def evaluate(model: str | Path, *, arguments: None = None, **options: Any) -> Evaluation: ...
def evaluate(
    model: str | Path,
    *,
    out: str | Path | None = None,
    sites: str | Sequence[str] = (),
    positions: str | Sequence[str] | None = None,
    arguments: str | Path | None = None,
    **options: Any,
) -> Evaluation | Labelling:
    """Ask a model about every item. With `sites`, also keep their activations for `probe`.

    With `arguments`, a file or one argument's text, ask about those in place of the benchmark;
    `scenarios`, `sef` and `limit` then apply, and the result is a `Labelling`.
    """
    if arguments is not None:
        from darapti.arguments.zero_shot import evaluate_arguments

        if sites or positions:
            raise UserError("Activations are kept for the benchmark alone. Drop --sites.")
        return evaluate_arguments(model, arguments=arguments, out=out, **options)
    for name in options.keys() & {"scenarios", "sef", "limit"}:
        raise UserError(f"--{name} applies to a file of arguments. Add --arguments.")
    settings = Options(**options)
    if settings.server:
        if sites or settings.force_answer or active():
            raise UserError("A server gives only replies: use no --sites, --force-answer or edit.")
        return _evaluate_served(model, settings, out)
    benchmark = Benchmark(Subject.find(model, settings), settings)
    chosen = benchmark.subject.sites.select(listed(sites)) if sites else []
    at = benchmark.positions(positions)
    with benchmark.claim(out) as folder:
        capture = Capture.of(folder, benchmark.subject, chosen, at) if chosen else None
        benchmark.complete(folder, settings.items(), capture)
        return Evaluation(folder.path).redraw()


@dataclass(frozen=True)
class Benchmark:
    """The benchmark on a local model."""

    subject: Subject
    options: Options

    def __post_init__(self) -> None:
        options = self.options
        tuned = (
            options.sampling or options.samples > 1 or options.max_tokens or options.force_answer
        )
        if tuned and not self.generates:
            raise UserError("Sampling and budget options apply to replies. Add --generate.")

    @property
    def generates(self) -> bool:
        return self.options.generate or self.subject.reasons

    def positions(self, names: str | Sequence[str] | None) -> list[str]:
        """By default the token before the answer; for a model that reasons, each step too."""
        steps = STEPS if self.subject.reasons else STEPS[-1:]
        chosen = steps if names is None else listed(names, "positions")
        for name in chosen:
            require_choice("position", name, ("all", *SPANS, *steps))
        return [name for name in (*SPANS, *steps) if name in chosen or "all" in chosen]

    def identity(self) -> Row:
        subject, options = self.subject, self.options
        return {
            **subject.identity(generates=self.generates),
            **options.identity(completion=subject.chat.mode == "base"),
            "labels": {code: subject.label_strings(code) for code in options.language_codes},
            "generation": self.generation,
        }

    @property
    def generation(self) -> Row | None:
        if not self.generates:
            return None
        return {
            "max_tokens": self.options.budget(self.subject.chat.mode),
            "force_answer": self.options.force_answer,
            **asdict(sampling_for(self.subject, self.options)),
        }

    def check(self) -> None:
        """Fail now, if at all, rather than after a folder is made or weights are fetched."""
        subject = self.subject
        subject.hardware(generates=self.generates).require_fit(subject.checkpoint)
        items = self.options.items()
        for triplet in self.options.sample:
            subject.chat.require_plain("\n".join(triplet.terms.values()))
        subject.longest(items)

    @contextmanager
    def claim(self, out: str | Path | None, **identity: Any) -> Iterator[Folder]:
        self.check()
        subject = self.subject
        identity = {"kind": "benchmark", **self.identity(), **identity}
        try:
            with Folder.claim(out, subject.name, identity, subject.facts) as folder:
                yield folder
        finally:
            subject.unload()

    def complete(self, folder: Folder, items: Sequence[Item], capture: Capture | None) -> None:
        """Add the rows and the activations that the folder lacks."""
        todo = _unanswered(folder, items)
        if not self.generates:
            unscored = frozenset(item.id for item in todo)
            run_passes(self.subject, folder, items, unscored=unscored, capture=capture)
            return
        if capture:
            capture.require_room(len(capture.lacking(items)))
        job = partial(generated, self.subject, self.options)
        append_all(folder, self.subject.map(job, todo, shard_size(self.subject)), len(todo))
        if capture:
            self.replay(folder, items, capture)

    def replay(self, folder: Folder, items: Sequence[Item], capture: Capture) -> None:
        """Capture for items that are answered. Reasoning counts only if it reached a verdict."""
        replies = None
        if self.subject.reasons:
            replies = {row["id"]: row["reply"] for row in folder.rows() if concluded(row)}
            items = [item for item in items if item.id in replies]
        run_passes(self.subject, folder, items, capture=capture, replies=replies)


def concluded(row: Row) -> bool:
    return row["status"] == "ok" and not row.get("forced")


def _unanswered(folder: Folder, items: Sequence[Item]) -> list[Item]:
    done = {row["id"] for row in folder.rows()}
    if extra := len(done - {item.id for item in items}):
        note(f"{folder.path} holds {extra:,} rows beyond those asked for; its metrics cover them.")
    return [item for item in items if item.id not in done]


def append_all(folder: Folder, rows: Iterable[Row], total: int) -> None:
    with progress(folder.manifest["name"], total) as bar:
        for row in rows:
            folder.append([row])
            bar.update()


def _evaluate_served(model: str | Path, options: Options, out: str | Path | None) -> Evaluation:
    server = connect(model, options)
    asked = options.identity(completion=server.mode == "base")
    identity = {"kind": "benchmark", **server.identity, **asked}
    items = options.items()
    for item in {(item.group, item.language): item for item in items}.values():
        require_plain(options.asking.question(item).string)
    with Folder.claim(out, server.name, identity) as folder:
        todo = _unanswered(folder, items)
        append_all(folder, served(server, options, todo), len(todo))
        require_some_answer(folder.rows(), server)
        return Evaluation(folder.path).redraw()
