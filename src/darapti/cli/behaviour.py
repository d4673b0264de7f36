"""The arguments and help of the commands that ask a model and compare its answers."""

import json as json_module
from pathlib import Path
from typing import Annotated, Any

import darapti
from darapti.cli.shared import OUTPUT, Flat, Output, Rule, Shared, app, given, show
from darapti.errors import UserError
from darapti.files import json_lines
from darapti.stimuli.options import ItemOptions


@app.command(sort_key=0)
def study(
    *models: str,
    contrasts: str | None = None,
    sites: str = "resid",
    positions: str | None = None,
    same_text: bool = False,
    learning_steps: int | None = None,
    dry_run: bool = False,
    output: Output = OUTPUT,
    options: Shared = None,
) -> None:
    """Evaluate, probe, compare and intervene on a set of checkpoints, in one report.

    By default SmolLM2-135M and its Instruct checkpoint, on 12 English triplets; 8 if any
    model writes its replies.

    Args:
        models: Hugging Face names or folders, as NAME[@REVISION][:base|:instruct|:thinking]; or
            a family, such as qwen3-8b, gemma3-4b, llama3-8b or smollm2-360m.
        contrasts: What to probe for: those of `probe`, or true-or-false columns of --items.
        sites: Where to probe: resid, attn, mlp, heads, or names of sites.
        positions: At which tokens to probe. By default each contrast's own.
        same_text: Give every checkpoint the base model's prompt, not its own template.
        learning_steps: Also teach a copy of each modern logic for this many steps, such as 600,
            and say how soon it learns.
        dry_run: Show items, tokens and memory, and fetch no weights.
    """
    chosen: dict[str, Any] = {
        "contrasts": contrasts,
        "sites": sites,
        "positions": positions,
        "same_text": same_text,
        "learning_steps": learning_steps,
    }
    if dry_run:
        from darapti.api.study import dry_run_study

        return show(dry_run_study(*models, **chosen | given(options)), output.json)
    show(darapti.study(*models, out=output.out, **chosen | given(options)), output.json)


@app.command(sort_key=1)
def evaluate(
    model: str,
    /,
    *,
    sites: str = "",
    positions: str | None = None,
    arguments: str | None = None,
    scenarios: str | None = None,
    sef: Rule | None = None,
    limit: int | None = None,
    dry_run: bool = False,
    output: Output = OUTPUT,
    options: Shared = None,
) -> None:
    """Run the behavioural benchmark, or ask about your own arguments.

    Args:
        model: A Hugging Face name or a folder, as NAME[@REVISION][:base|:instruct|:thinking].
        sites: Also keep the activations at these sites, for `probe` to reuse.
        positions: The tokens at which to keep them.
        arguments: A file of arguments, such as FOLIO or NeuBAROCO, or the text of one. With it,
            --notation may list several.
        scenarios: For --arguments: 1 (the default), 2 (with the SEF category), or 1,2.
        sef: For --arguments: the categories as defined (the default) or as published.
        limit: For --arguments: only this many of the first rows.
        dry_run: Show items, tokens and memory, and fetch no weights.
    """
    own: dict[str, Any] = {
        "arguments": arguments,
        "scenarios": scenarios,
        "sef": sef,
        "limit": limit,
    }
    own = {name: value for name, value in own.items() if value is not None}
    if dry_run and own:
        raise UserError("--dry-run covers the benchmark alone. Try --limit instead.")
    if dry_run:
        return show(darapti.dry_run(model, **given(options)), output.json)
    result = darapti.evaluate(
        model, out=output.out, sites=sites, positions=positions, **own, **given(options)
    )
    show(result, output.json)


@app.command(sort_key=3)
def compare(*runs: Path, output: Output = OUTPUT) -> None:
    """Compare behaviour, directions and steering across runs.

    Args:
        runs: Two or more run folders.
    """
    show(darapti.compare(*runs, out=output.out), output.json)


@app.command(sort_key=6)
def report(
    run: Path, /, *others: Path, paper: bool = False, width: float | None = None, json: bool = False
) -> None:
    """Redraw tables, figures and the page from saved rows, with no model.

    Args:
        run: A run folder.
        others: More of them.
        paper: Also write paper/: the figures as PDF, the methods, and a LaTeX document of it all.
        width: Of those figures, in inches. By default 3.25, one column of two.
        json: Print each result alone, as a line of JSON.
    """
    for folder in (run, *others):
        show(darapti.report(folder, paper=paper, width=width), json)


@app.command(sort_key=7)
def score(
    file: Path,
    /,
    *,
    answers: str | None = None,
    items: Path | None = None,
    columns: str | None = None,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Give metrics for replies that were produced elsewhere, or read a run's replies again.

    Args:
        file: The output of `items` with a reply column, batch results, or a run folder.
        answers: The words for valid and invalid, such as yes,no.
        items: A table that says which item each id or custom_id is.
        columns: The file's names for the columns, such as reply=output,id=key.
        out: Make a run folder of the replies.
        json: Print the metrics alone, as JSON.
    """
    show(darapti.score(file, out=out, answers=answers, items=items, columns=columns), json)


@app.command(sort_key=8)
def items(
    *,
    out: Path | None = None,
    completion: bool = False,
    json: bool = False,
    options: Annotated[ItemOptions | None, Flat] = None,
) -> None:
    """Write the benchmark's items, with their prompts and labels.

    Args:
        out: A .jsonl, .csv, .tsv or .xlsx file. By default JSON Lines go to standard output.
        completion: Write the prompts for a base model.
        json: With --out, print the count of items as JSON.
    """
    from darapti.api.items import item_rows

    rows = item_rows(out, completion=completion, **given(options))
    if out is None:
        print(json_lines(rows).decode(), end="")
    elif json:
        print(json_module.dumps({"items": len(rows), "path": str(out)}))
    else:
        print(f"Wrote {len(rows):,} items to {out}.")
