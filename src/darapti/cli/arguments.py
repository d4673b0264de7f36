"""The arguments and help of `check` and `translate`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import darapti
from darapti.cli.shared import Rule, app, show
from darapti.files import json_lines


@app.command(sort_key=9)
def check(
    text: str,
    /,
    *more: str,
    timeout: float = 10,
    out: Path | None = None,
    columns: str | None = None,
    json: bool = False,
) -> None:
    """Say whether an argument is valid, with existential import and without, and why.

    Args:
        text: Such as "All M are P. All M are S. So some S are P."; first-order formulas, parted
            by semicolons; or a file of arguments, such as FOLIO or NeuBAROCO.
        more: Further sentences.
        timeout: The prover's seconds for one argument under one logic.
        out: For a file: a table of each row's outcomes and SEF categories.
        columns: A table's names for our columns, as in argument=syllogism,label=validity.
        json: Print the result alone, as JSON.
    """
    show(darapti.check("\n".join((text, *more)), timeout=timeout, out=out, columns=columns), json)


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
