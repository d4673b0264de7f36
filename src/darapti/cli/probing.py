"""The arguments and help of `probe`."""

from pathlib import Path
from typing import Any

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
    estimator: str | None = None,
    traces: Path | None = None,
    prompts_only: bool = False,
    dry_run: bool = False,
    output: Output = OUTPUT,
    options: Shared = None,
) -> None:
    """Look for directions, with their controls, by layer and position. By default on 16 triplets.

    Args:
        model: A Hugging Face name or a folder, as NAME[@REVISION][:base|:instruct|:thinking].
        contrasts: From subject-exists, existence, needs-import, paper (the default four), stance,
            verdict, validity, emptiness, or a true-or-false column of --items or --labels.
        sites: From resid, attn, mlp, heads, or names such as blocks.12.hook_resid_post.
        positions: Spans such as subject, predicate or answer, those that your items mark, or all.
        labels: A table with item ids and your own true-or-false columns.
        estimator: The probe: ridge, mean-difference, logistic, or a scikit-learn class such as
            sklearn.svm.LinearSVC.
        traces: A run of generated replies, as from a server, to replay. --forms narrows it.
        prompts_only: Look for subject-exists in the prompts, and ask for no answer.
        dry_run: Show items, tokens and memory, and fetch no weights.
    """
    choices: dict[str, Any] = {"contrasts": contrasts, "sites": sites, "positions": positions}
    choices |= {"labels": labels, "estimator": estimator, "prompts_only": prompts_only}
    if dry_run:
        from darapti.studies.steps import plan_probe

        plan = plan_probe(model, output.out, traces, given(options), **choices)
        return show(plan.costs(), output.json)
    result = darapti.probe(model, out=output.out, traces=traces, **choices, **given(options))
    show(result, output.json)
