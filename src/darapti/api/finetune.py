"""`finetune`: teach a model a logic, or to label the arguments in a file."""

import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, overload

from darapti.arguments.fine_tuning import Schedule, finetune_arguments
from darapti.asking.local import Local
from darapti.errors import UserError, require_choice, require_positive
from darapti.lists import listed
from darapti.logic.propositions import LOGICS, Logic
from darapti.logic.sef import RULES
from darapti.options import Options
from darapti.results.labelling import Labelling
from darapti.runs.folder import Folder
from darapti.stimuli.options import OF_THE_BENCHMARK
from darapti.stimuli.triplets import balanced_sample
from darapti.training.teach import Recipe, teach


@dataclass(frozen=True)
class Finetuning:
    path: Path
    """A Hugging Face model folder, which the other commands take as MODEL."""
    losses: list[float]
    unseen_triplets: int
    """A sample of up to this many triplets holds none that the model was trained on."""

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "path": str(self.path)}

    def __str__(self) -> str:
        last = self.losses[-10:]
        return (
            f"Trained for {len(self.losses)} steps; the loss ended at {sum(last) / len(last):.3f}. "
            f"Evaluate with --triplets {self.unseen_triplets} or fewer to stay on unseen terms.\n"
            f"Model: {self.path}"
        )


@overload
def finetune(model: str | Path, *, arguments: str | Path, **options: Any) -> Labelling: ...
@overload
def finetune(model: str | Path, *, arguments: None = None, **options: Any) -> Finetuning: ...
def finetune(
    model: str | Path,
    *,
    logic: Logic | None = None,
    blocks: str | Sequence[int] | None = None,
    steps: int | None = None,
    arguments: str | Path | None = None,
    test: str | Path | None = None,
    epochs: int | None = None,
    sef: str | None = None,
    learning_rate: float | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Finetuning | Labelling:
    """With `logic`, teach it and give a `Finetuning`. With `arguments`, a file of labelled ones,
    train an encoder-decoder on it and give a `Labelling` of its test split, or of `test`."""
    require_positive(steps=steps, epochs=epochs)
    if not (learning_rate is None or 0 < learning_rate < math.inf):
        raise UserError(f"learning-rate must be above 0, not {learning_rate}.")
    settings = Options(**options)
    settings.require_one_notation()
    if logic and not (arguments or test or epochs or sef):
        return _teach(model, logic, blocks, steps or 200, learning_rate or 1e-4, settings, out)
    if not arguments or logic or blocks or steps:
        raise UserError(
            "Give either --logic, perhaps with --blocks and --steps, or --arguments, perhaps with "
            "--test, --epochs and --sef."
        )
    settings.require_defaults((*OF_THE_BENCHMARK, "languages", "system", "dtype"), "to --arguments")
    require_choice("SEF rule", sef := sef or RULES[0], RULES)
    schedule = Schedule(epochs or Schedule.epochs, learning_rate or Schedule.learning_rate)
    return finetune_arguments(model, arguments, test, schedule, sef, settings, out)


def _teach(
    model: str | Path,
    logic: Logic,
    blocks: str | Sequence[int] | None,
    steps: int,
    learning_rate: float,
    settings: Options,
    out: str | Path | None,
) -> Finetuning:
    """Train on the last `triplets` triplets (by default half), which samples reach last."""
    require_choice("logic", logic, LOGICS)
    subject = Local.open(model, settings)
    edited, subject = subject.interventions, subject.as_templated()
    if subject.reasons or edited:
        raise UserError("finetune teaches one-word answers: use no thinking, cot or edit.")
    if subject.hardware().dtype == "float16":
        raise UserError("Training is unstable in float16. Use float32 or bfloat16.")
    codes = settings.language_codes
    everything = balanced_sample(settings.all_triplets, codes, None)
    each = max(sum(triplet.language == code for triplet in everything) for code in codes)
    unseen = max(0, each - settings.triplets) if settings.triplets else each // 2
    triplets = everything[len(balanced_sample(settings.all_triplets, codes, unseen)) :]
    settings.items_of(triplets)
    chosen = None if blocks is None else _read_blocks(blocks, len(subject.sites.blocks))
    recipe = Recipe(logic, chosen, steps, learning_rate)
    identity = {
        "kind": "finetuning",
        **{key: value for key, value in subject.identity.items() if key != "generation"},
        **settings.identity(completion=subject.chat.mode == "base"),
        **asdict(recipe),
        "unseen_triplets": unseen,
    }
    name = f"{subject.checkpoint.short_name}-{logic}"
    with Folder.claim(out, name, identity, subject.facts) as folder:
        if not folder.has("training.json"):
            teach(subject, triplets, recipe, folder)
            subject.unload()
        return Finetuning(folder.path, folder.read_json("training.json")["losses"], unseen)


def _read_blocks(blocks: str | Sequence[int], count: int) -> list[int]:
    chosen: set[int] = set()
    for part in listed(blocks if isinstance(blocks, str) else list(map(str, blocks)), "blocks"):
        span = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part)
        if not span or not int(span[1]) <= int(span[2] or span[1]) < count:
            raise UserError(f"Cannot train blocks {part!r}. Use 0 to {count - 1}, as in 3,10-12.")
        chosen.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(chosen)
