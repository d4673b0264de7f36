"""`finetune --arguments`: train an encoder-decoder to label arguments in a notation."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from operator import mul
from pathlib import Path

import numpy as np
import torch

from darapti.arguments.files import LABELS, read_problems
from darapti.arguments.problem import Problem
from darapti.arguments.rows import Batch, content_digest, described, timed
from darapti.arguments.splits import split
from darapti.asking.questions import scored_fields
from darapti.engine.checkpoint import Checkpoint
from darapti.engine.hardware import Hardware, Machine
from darapti.engine.memory import release_memory
from darapti.engine.model import Model
from darapti.engine.names import ModelName
from darapti.errors import UserError
from darapti.options import ModelOptions
from darapti.progress import note
from darapti.results.labelling import Labelling
from darapti.rows import Row, digest
from darapti.runs.folder import Folder
from darapti.training.loop import Training, half_precision, save_model
from darapti.training.recipe import hardware_choices, training_hardware
from darapti.training.seq2seq import Classifier, Input, encode

# The proportions of the paper's FOLIO-KR splits.
_SHARES = {"train": 4, "validation": 1, "test": 1}


@dataclass(frozen=True)
class Schedule:
    """The paper's settings, with Adam."""

    epochs: int = 5
    learning_rate: float = 1e-5
    batch: int = 4
    input_tokens: int = 512


@dataclass(frozen=True)
class _Example:
    problem: Problem
    text: str
    input: Input


def finetune_arguments(
    model: str | Path,
    arguments: str | Path,
    test: str | Path | None,
    schedule: Schedule,
    rule: str,
    options: ModelOptions,
    out: str | Path | None,
) -> Labelling:
    notation = options.notations[0]
    splits, left_out = _splits(arguments, test, notation, rule)
    checkpoint = Checkpoint.find(ModelName.parse(model), seq2seq=True)
    _ = checkpoint.config
    machine = Machine.find(options.device)
    first = Hardware.choose(checkpoint, machine, "float32")
    choices = hardware_choices(first, machine.memories, "float32")
    hardware = training_hardware(
        checkpoint, choices, checkpoint.parameters, "Name a smaller model."
    )
    examples = {}
    for name, problems in splits.items():
        texts = ["\n".join(problem.written(notation)) for problem in problems]
        inputs = encode(checkpoint.tokenizer, texts, schedule.input_tokens)
        examples[name] = list(map(_Example, problems, texts, inputs))
    identity = {
        "kind": "arguments",
        "revision": checkpoint.revision,
        "notation": notation,
        "training": asdict(schedule),
        "seed": options.seed,
        "sef": rule,
        "splits": {name: content_digest(problems) for name, problems in splits.items()},
        "inputs": digest([[example.text for example in part] for part in examples.values()]),
    }
    facts = {
        "model": checkpoint.name,
        "parameters": checkpoint.parameters,
        "device": hardware.device,
        "file": Path(arguments).name,
    }
    with Folder.claim(out, f"{checkpoint.short_name} on {notation}", identity, facts) as folder:
        if not folder.has("training.json"):
            if left_out:
                note(f"{len(left_out):,} rows are left out, and the report lists them.")
            try:
                _Job(folder, checkpoint, hardware, examples, schedule, notation, rule).run(
                    options.seed, left_out
                )
            finally:
                release_memory()
        return Labelling.finish(folder)


def _splits(
    arguments: str | Path, test: str | Path | None, notation: str, rule: str
) -> tuple[dict[str, list[Problem]], list[str]]:
    """The split comes before any row is left out, so that it is the same in every notation."""
    problems = read_problems(Path(arguments))
    held = read_problems(Path(test)) if test else []
    for problem in (*problems, *held):
        if problem.label is None:
            raise UserError(f"{problem.where} has no label, which fine-tuning needs.")
    seen = {problem.premises for problem in problems}
    for problem in held:
        if problem.premises and problem.premises in seen:
            raise UserError(f"{problem.where} has the premises of a training row. Remove it.")
    shares = {name: share for name, share in _SHARES.items() if not (held and name == "test")}
    homes = split(problems, shares, rule)
    splits = {name: [p for p in problems if homes[p.id] == name] for name in shares}
    splits.setdefault("test", held)
    # Where a file has formulas, natural language gets the same rows as they do.
    formal = any(problem.source and problem.readable for problem in problems)
    left_out: list[str] = []
    for name, part in splits.items():
        splits[name] = []
        for problem in part:
            try:
                problem.written(notation + "+FOL" * formal)
                splits[name].append(problem)
            except UserError as error:
                left_out.append(str(error).replace(problem.where, f"{name} row {problem.id}"))
        if not splits[name]:
            raise UserError(f"No {name} row can be written in {notation}: {left_out[-1]}")
    return splits, left_out


class _Job:
    def __init__(
        self,
        folder: Folder,
        checkpoint: Checkpoint,
        hardware: Hardware,
        examples: Mapping[str, Sequence[_Example]],
        schedule: Schedule,
        notation: str,
        rule: str,
    ) -> None:
        self.folder, self.examples = folder, examples
        self.schedule, self.notation = schedule, notation
        self.facts = {
            name: described([example.problem for example in examples[name]], rule)
            for name in ("validation", "test")
        }
        # On a CPU, fused attention has no dropout and falls back on slow float32.
        attention = "eager" if hardware.device == "cpu" else None
        self.module = Model.load(
            checkpoint, hardware, merge=True, attn_implementation=attention
        ).module
        self.tokenizer = checkpoint.tokenizer
        self.classifier = Classifier(self.module, self.tokenizer)

    def run(self, seed: int, left_out: list[str]) -> None:
        schedule, train = self.schedule, self.examples["train"]
        weights = self.module.requires_grad_(True).parameters()
        optimiser = torch.optim.Adam(weights, schedule.learning_rate, fused=True)
        training = Training(self.folder, optimiser, schedule.batch)
        steps = math.ceil(len(train) / schedule.batch)

        def losses(step: int, size: int) -> Iterator[torch.Tensor]:
            epoch, batch = divmod(step, steps)
            order = np.random.default_rng([seed, epoch]).permutation(len(train))
            chosen = [train[i] for i in order[batch * schedule.batch :][: schedule.batch]]
            torch.manual_seed(seed << 24 | step)  # So that dropout is the same after a resume.
            inputs = [example.input for example in chosen]
            labels = [str(example.problem.label) for example in chosen]
            for i in range(0, len(chosen), size):
                with half_precision(self.module.train()):
                    loss = self.classifier.loss(inputs[i : i + size], labels[i : i + size])
                yield loss * (
                    self.classifier.tokens(labels[i : i + size]) / self.classifier.tokens(labels)
                )

        with torch.random.fork_rng():
            for epoch in range(math.ceil(len(training.losses) / steps), schedule.epochs + 1):
                name = f"Epoch {epoch} of {schedule.epochs}"
                training.run(losses, partial(mul, epoch, steps), name)
                self._answer("validation", epoch)
        self._answer("test", schedule.epochs)
        save_model(self.module, self.tokenizer, self.folder.path)
        training.finish({**self._inputs(), "left_out": left_out})

    def _answer(self, name: str, epoch: int) -> None:
        held = {row["id"] for row in self.folder.rows()}
        ids = {f"{name}-{epoch}/{e.problem.id}": e for e in self.examples[name]}
        self.module.eval()
        todo, size = [id for id in ids if id not in held], 4 * self.schedule.batch
        batches = ({id: ids[id] for id in todo[i : i + size]} for i in range(0, len(todo), size))
        asked = {"split": name, "epoch": epoch, "notation": self.notation, "scenario": None}
        for batch in timed(map(self._scored, batches)):
            self.folder.append(
                {"id": id, **asked, **self.facts[name][ids[id].problem.id], **row}
                for id, row in batch.items()
            )

    def _scored(self, examples: Mapping[str, _Example]) -> Batch:
        found = self.classifier.log_probs([example.input for example in examples.values()])
        return {
            id: {
                "prompt": example.text,
                "prompt_tokens": len(example.input.tokens),
                "cut": example.input.cut,
                **scored_fields(log_probs, LABELS),
            }
            for (id, example), log_probs in zip(examples.items(), found.tolist(), strict=True)
        }

    def _inputs(self) -> Row:
        every = [example.input for part in self.examples.values() for example in part]
        unknown = sum((given.unknown for given in every), Counter[str]())
        return {
            "splits": {
                name: {
                    "ids": [example.problem.id for example in part],
                    "stories": len({example.problem.story for example in part}),
                    "labels": Counter(example.problem.label for example in part),
                    "cut": sum(example.input.cut for example in part),
                    "with_unknown": sum(bool(example.input.unknown) for example in part),
                }
                for name, part in self.examples.items()
            },
            "unknown": dict(unknown.most_common(40)),
        }
