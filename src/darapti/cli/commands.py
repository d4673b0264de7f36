"""Each command's arguments and help."""

import json as json_module
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

import darapti
from darapti.cli.shared import OUTPUT, Flat, Output, Shared, given, show
from darapti.cli.terms import app as terms
from darapti.errors import UserError
from darapti.files import json_lines
from darapti.options import ItemOptions, ModelOptions

app = App(
    name="darapti",
    help=darapti.__doc__,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)
app.command(terms)
Rule = Literal["defined", "published"]


@app.command(sort_key=0)
def study(
    *models: str,
    same_text: bool = False,
    dry_run: bool = False,
    output: Output = OUTPUT,
    options: Shared = None,
) -> None:
    """Evaluate, probe, compare and intervene on a set of checkpoints, in one report.

    By default SmolLM2-135M and its Instruct checkpoint, on 12 English triplets.

    Args:
        models: Hugging Face names or folders, as NAME[@REVISION][:base|:instruct|:thinking]; or
            a family, such as qwen3-8b, gemma3-4b, llama3-8b or smollm2-360m.
        same_text: Give every checkpoint the base model's prompt, not its own template.
        dry_run: Show items, tokens and memory, and fetch no weights.
    """
    if dry_run:
        from darapti.api.dry_run import dry_run_study

        return show(dry_run_study(models, given(options), same_text=same_text), output.json)
    show(darapti.study(*models, out=output.out, same_text=same_text, **given(options)), output.json)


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


@app.command(sort_key=3)
def compare(*runs: Path, output: Output = OUTPUT) -> None:
    """Compare behaviour, directions and steering across runs.

    Args:
        runs: Two or more run folders.
    """
    show(darapti.compare(*runs, out=output.out), output.json)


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


@app.command(sort_key=6)
def report(run: Path, /, *others: Path, json: bool = False) -> None:
    """Redraw tables, figures and the page from saved rows, with no model.

    Args:
        run: A run folder.
        others: More of them.
        json: Print each result alone, as a line of JSON.
    """
    for folder in (run, *others):
        show(darapti.report(folder), json)


@app.command(sort_key=7)
def score(file: Path, /, *, out: Path | None = None, json: bool = False) -> None:
    """Give metrics for replies that were produced elsewhere, or read a run's replies again.

    Args:
        file: A table with the columns form, language, empty and reply; or a run folder.
        out: Make a run folder of the replies.
        json: Print the metrics alone, as JSON.
    """
    show(darapti.score(file, out=out), json)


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


@app.command(sort_key=9)
def check(
    text: str, /, *more: str, timeout: float = 10, out: Path | None = None, json: bool = False
) -> None:
    """Say whether an argument is valid, with existential import and without, and why.

    Args:
        text: Such as "All M are P. All M are S. So some S are P."; first-order formulas, parted
            by semicolons; or a file of arguments, such as FOLIO or NeuBAROCO.
        more: Further sentences.
        timeout: The prover's seconds for one argument under one logic.
        out: For a file: a table of each row's outcomes and SEF categories.
        json: Print the result alone, as JSON.
    """
    show(darapti.check("\n".join((text, *more)), timeout=timeout, out=out), json)


@app.command(sort_key=10)
def translate(
    file: Path,
    /,
    *,
    to: str,
    out: Path | None = None,
    source: Annotated[str, Parameter(name="--from")] = "FOL",
    sef: Rule = "defined",
    json: bool = False,
) -> None:
    """Write formulas in other notations.

    Args:
        file: A table of arguments, such as FOLIO, or a text file of one formula a line.
        to: From FOL, CLIF, CGIF, CLINGO, TFLPLUS, MINIFOL, MINIFOL2, MINIFOL3, MINIFOL4, ISO-CLIF,
            ISO-CGIF and ASP, or a combination such as NL+CLIF; or all.
        out: A .jsonl, .csv, .tsv or .xlsx file, or for formulas a text file. By default standard
            output.
        source: A text file's notation: FOL, ISO-CLIF or ISO-CGIF.
        sef: The rule for the `sef` column.
        json: Print the counts, repairs and failures alone, as JSON.
    """
    result = darapti.translate(file, to=to, out=out, source=source, sef=sef)
    if out or json:
        return show(result, json)
    print(result.text or json_lines(result.rows).decode(), end="")
    print(result, file=sys.stderr)


@app.command(sort_key=11)
def finetune(
    model: str,
    /,
    *,
    logic: Literal["traditional", "modern"] | None = None,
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
        blocks: For --logic: train only these, as in 12-14. By default every weight is trained.
        steps: For --logic: by default 200, each of 24 items of one triplet.
        arguments: A labelled file, such as FOLIO, to split, train on in --notation, and test on.
        test: For --arguments: a file to test on, in place of a split.
        epochs: For --arguments: by default 5.
        sef: For --arguments: the categories as defined (the default) or as published.
        learning_rate: By default a peak of 1e-4 for --logic, and 1e-5 for --arguments.
    """
    own: dict[str, Any] = {"logic": logic, "blocks": blocks, "steps": steps, "sef": sef}
    own |= {"arguments": arguments, "test": test, "epochs": epochs, "learning_rate": learning_rate}
    show(darapti.finetune(model, out=output.out, **own, **given(options)), output.json)
