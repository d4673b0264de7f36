"""The arguments and help of `finetune`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import darapti
from darapti.cli.shared import OUTPUT, Flat, Output, Rule, app, given, show
from darapti.options import ModelOptions


@app.command(sort_key=11)
def finetune(
    model: str,
    /,
    *,
    logic: Literal["traditional", "modern"] | None = None,
    plant: int | None = None,
    switch: int | None = None,
    blocks: str | None = None,
    steps: int | None = None,
    arguments: Path | None = None,
    test: Path | None = None,
    epochs: int | None = None,
    sef: Rule | None = None,
    learning_rate: float | None = None,
    output: Output = OUTPUT,
    options: Annotated[ModelOptions | None, Flat] = None,
) -> None:
    """Teach a small model a logic, or train an encoder-decoder on a file of arguments.

    Args:
        model: A Hugging Face name or a folder.
        logic: Teach its labels, on the last half of the triplets.
        plant: With --logic modern: put "the subject exists" on a known direction at this layer.
        switch: Teach both logics, as two checkpoints that differ by one vector at this layer.
        blocks: For --logic: train only these, as in 12-14. By default every weight is trained.
        steps: For --logic: by default 200, each of 24 items of one triplet.
        arguments: A labelled file, such as FOLIO, to split, train on in --notation, and test on.
        test: For --arguments: a file to test on, in place of a split.
        epochs: For --arguments: by default 5.
        sef: For --arguments: the categories as defined (the default) or as published.
        learning_rate: By default a peak of 1e-4 for --logic, and 1e-5 for --arguments.
    """
    own: dict[str, Any] = {"logic": logic, "blocks": blocks, "steps": steps, "sef": sef}
    own |= {"plant": plant, "switch": switch}
    own |= {"arguments": arguments, "test": test, "epochs": epochs, "learning_rate": learning_rate}
    show(darapti.finetune(model, out=output.out, **own, **given(options)), output.json)
