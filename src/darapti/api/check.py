"""`check`: what follows, under each logic, in one argument or a file of them."""

import math
from collections.abc import Mapping
from pathlib import Path

from darapti.arguments.checking import Judgements, judge_problems, judge_text
from darapti.arguments.files import names_file, read_problems
from darapti.errors import UserError
from darapti.logic.arguments import Judgement
from darapti.logic.prover import SECONDS
from darapti.tables import require_ending, write_table


def check(
    text: str | Path,
    *,
    timeout: float = SECONDS,
    out: str | Path | None = None,
    columns: str | Mapping[str, str] | None = None,
) -> Judgement | Judgements:
    """A `Judgement` of an argument in English or in formulas, or `Judgements` of a file of them.

    `timeout` is the prover's seconds for an argument under a logic. `out` is a table to write.
    `columns` gives a table's names for ours, as in `argument=syllogism,label=validity`.
    """
    if not 0 < timeout < math.inf:
        raise UserError(f"timeout must be above 0, not {timeout}.")
    seconds = min(timeout, 1e6)
    if not names_file(text):
        if out or columns:
            raise UserError("--out and --columns apply to a file of arguments. Use --json for one.")
        return judge_text(str(text), seconds)
    if out:
        require_ending(Path(out))
    judgements = judge_problems(read_problems(Path(text), columns=columns), seconds)
    if out:
        write_table(Path(out), judgements.rows)
    return judgements
