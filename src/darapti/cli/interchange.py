"""The arguments and help of `interchange`."""

from pathlib import Path

import darapti
from darapti.cli.shared import OUTPUT, Output, Shared, app, given, show


@app.command(sort_key=3.5)
def interchange(
    model: str,
    /,
    *,
    direction: Path | None = None,
    contrast: str | None = None,
    source: str | None = None,
    layers: str | None = None,
    positions: str | None = None,
    ranks: str | None = None,
    steps: int = 60,
    random: int = 20,
    output: Output = OUTPUT,
    options: Shared = None,
) -> None:
    """Test whether a direction is used: swap it between items, and see if the verdict follows.

    Args:
        model: A Hugging Face name or a folder, as NAME[@REVISION][:base|:instruct|:thinking].
        direction: A probed run of this or a related model, whose settings are taken. Without one,
            the model is probed.
        contrast: Which of that run's directions. By default its first, such as subject-exists.
        source: A related checkpoint. In place of any swap, the mean difference between the two
            is added, to see whether one vector carries their shift of logic.
        layers: Where to look, such as 12-20. By default at every probed layer.
        positions: From the probed ones, existence-premise and subject-onward. By default all.
        ranks: Of the subspaces that DAS learns, from 1 to 8, or none. By default 1,2,4,8, and
            none with another checkpoint's direction.
        steps: The most that DAS takes.
        random: How many random directions share out the control's trials.
    """
    result = darapti.interchange(
        model, out=output.out, direction=direction, contrast=contrast, source=source,
        layers=layers, positions=positions, ranks=ranks, steps=steps, random=random,
        **given(options),
    )  # fmt: skip
    show(result, output.json)
