"""`finetune`: teach a model a logic, or to label the arguments in a file."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

from darapti.asking.local import Local
from darapti.errors import UserError, require_choice, require_positive
from darapti.logic.propositions import LOGICS, Logic
from darapti.logic.sef import RULES
from darapti.options import ModelOptions
from darapti.results.labelling import Labelling
from darapti.runs.command import recorded
from darapti.runs.settings import settings
from darapti.stimuli.options import OF_THE_BENCHMARK
from darapti.training.arguments import Schedule, finetune_arguments
from darapti.training.finetuning import Finetuning
from darapti.training.twins import Twin


@overload
def finetune(model: str | Path, *, arguments: str | Path, **options: Any) -> Labelling: ...
@overload
def finetune(model: str | Path, *, arguments: None = None, **options: Any) -> Finetuning: ...
@recorded
def finetune(
    model: str | Path,
    *,
    logic: Logic | None = None,
    plant: int | None = None,
    switch: int | None = None,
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
    """With `logic` or `switch`, train a twin and give a `Finetuning`. With `arguments`, a file of
    labelled ones, train an encoder-decoder and give a `Labelling` of its test split, or `test`."""
    require_positive(steps=steps, epochs=epochs)
    if not (learning_rate is None or 0 < learning_rate < math.inf):
        raise UserError(f"learning-rate must be above 0, not {learning_rate}.")
    given = ModelOptions(**options)
    given.require_one_notation()
    given.require_defaults(["prefill"], "to finetune, which teaches the label as the first word")
    if plant is not None and logic != "modern":
        raise UserError("--plant needs --logic modern: traditional logic has no use for existence.")
    if switch is not None and logic:
        raise UserError("--switch teaches both logics. Drop --logic.")
    if (logic or switch is not None) and not (arguments or test or epochs or sef):
        require_choice("logic", logic or "modern", LOGICS)
        given.require_defaults(["items"], "to finetune, which makes its own items")
        if (plant, switch) != (None, None) and not (given.languages or given.terms):
            options["languages"] = "en"
        twin = Twin(logic, plant, switch, blocks, steps, learning_rate)
        return twin.train(Local.open(model, settings(options, out)), out)
    if not arguments or logic or blocks or steps or switch is not None:
        raise UserError(
            "Give either --logic or --switch, perhaps with --blocks and --steps, or --arguments, "
            "perhaps with --test, --epochs and --sef."
        )
    given.require_defaults((*OF_THE_BENCHMARK, "languages", "system", "dtype"), "to --arguments")
    require_choice("SEF rule", sef := sef or RULES[0], RULES)
    schedule = Schedule(epochs or Schedule.epochs, learning_rate or Schedule.learning_rate)
    return finetune_arguments(model, arguments, test, schedule, sef, given, out)
