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
    contrast: str | None = None,
    limit: int | None = None,
    thinking: Literal["replay", "regenerate"] = "replay",
    traces: Path | None = None,
    output: Output = OUTPUT,
    options: Shared = None,
) -> None:
    """Patch activations between paired prompts, or between checkpoints. By default on 4 triplets.

    Args:
        model: A Hugging Face name or a folder, as NAME[@REVISION][:base|:instruct|:thinking].
        pairs: existence (the default), crossed, control, valid, emptiness, reading, or a table
            with the columns source and base, which hold item ids or whole questions.
        source: Another checkpoint, whose activations on the same text are patched in.
        sites: From resid, attn, mlp, block, heads, or names such as blocks.12.hook_resid_post.
        by: Patch one span at a time (the default), one token, or all tokens (the default with
            --source).
        method: Patch every cell, or screen by attribution and patch the best.
        direction: A probed run. Its direction is patched alone, beside the whole activation, and
            its settings are the defaults.
        contrast: Which of that run's directions. With --items, the true-or-false column in which
            a pair differs (by default label).
        limit: At most this many pairs. With --items, by default 36.
        thinking: Replay one trace that is cut before its verdict, or generate again.
        traces: A run of generated replies to replay, in place of generating them.
    """
    result = darapti.patch(
        model, out=output.out, pairs=pairs, source=source, sites=sites, by=by, method=method,
        direction=direction, contrast=contrast, limit=limit, thinking=thinking, traces=traces,
        **given(options),
    )  # fmt: skip
    show(result, output.json)


@app.command(sort_key=5)
def steer(
    model: str,
    /,
    *,
    direction: Path | None = None,
    contrast: str | None = None,
    site: str | None = None,
    position: str | None = None,
    doses: str = "0.5,1,2,4",
    random: int = 39,
    limit: int | None = None,
    thinking: Literal["replay", "regenerate"] = "replay",
    traces: Path | None = None,
    output: Output = OUTPUT,
    options: Shared = None,
) -> None:
    """Add, remove and erase a direction. By default on 4 held-out triplets, or on --items.

    Args:
        model: A Hugging Face name or a folder, as NAME[@REVISION][:base|:instruct|:thinking].
        direction: A probed run of this or a related model, whose settings are the defaults.
            Without one, the model is probed.
        contrast: Which of that run's directions. By default existence if it has that, and
            otherwise its first.
        site: Where to steer. By default where the probe did best.
        position: A span that every item has, answer, or prompt for every token.
        doses: Multiples of the gap between the class means. Each is added and removed.
        random: How many random directions of the same length to compare with.
        limit: At most this many items, evenly spaced.
        thinking: Replay one trace that is cut before its verdict, or generate again.
        traces: A run of generated replies to replay, in place of generating them.
    """
    result = darapti.steer(
        model, out=output.out, direction=direction, contrast=contrast, site=site,
        position=position, doses=doses, random=random, limit=limit, thinking=thinking,
        traces=traces, **given(options),
    )  # fmt: skip
    show(result, output.json)
