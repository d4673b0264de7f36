"""The arguments and help of `trace`."""

from pathlib import Path
from typing import Any, Literal

import darapti
from darapti.cli.shared import OUTPUT, Output, Shared, app, given, show


@app.command(sort_key=5.5)
def trace(
    model: str,
    /,
    *,
    traces: Path | None = None,
    resamples: int = 8,
    thought: list[str] | None = None,
    edit: Literal["insert", "replace", "remove"] = "insert",
    at: str | None = None,
    lead_in: str | None = None,
    marker: str | None = None,
    marker_server: str | None = None,
    direction: Path | None = None,
    contrast: str | None = None,
    site: str | None = None,
    dose: float = 1.0,
    limit: int | None = None,
    dry_run: bool = False,
    output: Output = OUTPUT,
    options: Shared = None,
) -> None:
    """Find where in its thinking a model decides. By default on 32 items of each of 4 triplets.

    Args:
        model: A Hugging Face name or a folder, as NAME[@REVISION][:base|:instruct|:thinking].
        traces: A run of generated replies, as from a server, to study in place of generating them.
        resamples: Continuations from each cut that is tried. An edit gets half as many. With 0,
            no deciding sentence is looked for.
        thought: A sentence to put in, which may name {minor}, {middle} or {major}. Repeat it for
            more. By default empty and members, the two usual ones; none for no edit.
        edit: Whether the thought goes before a sentence or takes its place, or that sentence is
            taken out.
        at: That sentence: its number, a share such as 50%, or deciding. By default 2 for an
            insertion, and otherwise deciding.
        lead_in: What stands between the closed thinking and a label. By default it is chosen by
            trial.
        marker: A model that says what each sentence is about. By default phrases do.
        marker_server: The address of an OpenAI-compatible API that serves that model.
        direction: A probed run. Its direction is read along each trace, and steered while the
            model thinks.
        contrast: Which of that run's directions. By default its first, such as subject-exists.
        site: Where to read and steer. By default where the probe did best.
        dose: The multiple of the gap between the class means to add and remove; 0 only reads.
        limit: At most this many traces, evenly spaced. With --items, by default 128.
        dry_run: Show items, tokens and memory, and fetch no weights.
    """
    chosen: dict[str, Any] = {
        "traces": traces, "resamples": resamples, "thought": thought, "edit": edit, "at": at,
        "lead_in": lead_in, "marker": marker, "marker_server": marker_server, "limit": limit,
        "direction": direction, "contrast": contrast, "site": site, "dose": dose,
    } | given(options)  # fmt: skip
    if dry_run:
        from darapti.api.trace import dry_run_trace

        return show(dry_run_trace(model, **chosen), output.json)
    show(darapti.trace(model, out=output.out, **chosen), output.json)
