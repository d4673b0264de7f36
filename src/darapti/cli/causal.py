"""The arguments and help of `patch` and `steer`."""

from pathlib import Path
from typing import Literal

import darapti
from darapti.cli.shared import OUTPUT, Output, Shared, app, given, show


@app.command(sort_key=4)
def patch(
    model: str,
    /,
    *,
    pairs: str | None = None,
    source: str | None = None,
    sites: str = "resid",
    by: Literal["role", "token", "all"] | None = None,
    method: Literal["exact", "screen"] = "exact",
    direction: Path | None = None,
    contrast: str = "existence",
    thinking: Literal["replay", "regenerate"] = "replay",
    traces: Path | None = None,
    output: Output = OUTPUT,
    options: Shared = None,
) -> None:
    """Patch activations between paired prompts, or between checkpoints. By default on 4 triplets.

    Args:
        model: A Hugging Face name or a folder, as NAME[@REVISION][:base|:instruct|:thinking].
        pairs: existence (the default), control, valid, emptiness, reading, or a table with the
            columns source and target.
        source: Another checkpoint, whose activations on the same text are patched in.
        sites: From resid, attn, mlp, block, heads, or names such as blocks.12.hook_resid_post.
        by: Patch one role at a time (the default), one token, or all tokens (the default with
            --source).
        method: Patch every cell, or screen by attribution and patch the best.
        direction: A probed run. Its direction is patched alone, beside the whole activation.
        contrast: Which of that run's directions.
        thinking: Replay one trace that is cut before its verdict, or generate again.
        traces: A run of generated replies to replay, in place of generating them.
    """
    result = darapti.patch(
        model, out=output.out, pairs=pairs, source=source, sites=sites, by=by, method=method,
        direction=direction, contrast=contrast, thinking=thinking, traces=traces,
        **given(options),
    )  # fmt: skip
    show(result, output.json)


@app.command(sort_key=5)
def steer(
    model: str,
    /,
    *,
    direction: Path | None = None,
    contrast: str = "existence",
    site: str | None = None,
    position: str | None = None,
    doses: str = "0.5,1,2,4",
    random: int = 39,
    thinking: Literal["replay", "regenerate"] = "replay",
    traces: Path | None = None,
    output: Output = OUTPUT,
    options: Shared = None,
) -> None:
    """Add, remove and erase a direction. By default on 4 held-out triplets.

    Args:
        model: A Hugging Face name or a folder, as NAME[@REVISION][:base|:instruct|:thinking].
        direction: A probed run of this or a related model. Without one, the model is probed.
        contrast: Which of that run's directions.
        site: Where to steer. By default where the probe did best.
        position: A role, answer, or prompt for every token.
        doses: Multiples of the gap between the class means. Each is added and removed.
        random: How many random directions of the same length to compare with.
        thinking: Replay one trace that is cut before its verdict, or generate again.
        traces: A run of generated replies to replay, in place of generating them.
    """
    result = darapti.steer(
        model, out=output.out, direction=direction, contrast=contrast, site=site,
        position=position, doses=doses, random=random, thinking=thinking, traces=traces,
        **given(options),
    )  # fmt: skip
    show(result, output.json)
