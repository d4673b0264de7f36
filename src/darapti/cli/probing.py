"""The arguments and help of `probe`."""

from pathlib import Path

import darapti
from darapti.cli.shared import OUTPUT, Output, Shared, app, given, show


@app.command(sort_key=2)
def probe(
    model: str,
    /,
    *,
    contrasts: str | None = None,
    sites: str = "resid",
    positions: str | None = None,
    labels: Path | None = None,
    traces: Path | None = None,
    output: Output = OUTPUT,
    options: Shared = None,
) -> None:
    """Look for directions, with their controls, by layer and position. By default on 16 triplets.

    Args:
        model: A Hugging Face name or a folder, as NAME[@REVISION][:base|:instruct|:thinking].
        contrasts: From existence, needs-import, paper (the default three), stance, verdict,
            validity, emptiness, or a column of --labels.
        sites: From resid, attn, mlp, heads, or names such as blocks.12.hook_resid_post.
        positions: Roles such as existence-premise, conclusion or answer (the default), or all.
        labels: A table with item ids and your own true-or-false columns.
        traces: A run of generated replies, as from a server, to replay. --forms narrows it.
    """
    result = darapti.probe(
        model, out=output.out, contrasts=contrasts, sites=sites, positions=positions,
        labels=labels, traces=traces, **given(options),
    )  # fmt: skip
    show(result, output.json)
