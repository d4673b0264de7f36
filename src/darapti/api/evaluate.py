"""`evaluate`: ask a model about the benchmark's items, or the user's own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

from darapti.asking.backend import open_backend
from darapti.errors import UserError
from darapti.lists import listed
from darapti.options import Options
from darapti.results.evaluation import Evaluation
from darapti.results.labelling import Labelling
from darapti.runs.answers import (
    answer,
    claim,
    items_identity,
    note_further_rows,
    require_some_answer,
)
from darapti.runs.command import recorded
from darapti.runs.settings import held_run, settings


@overload
def evaluate(model: str | Path, *, arguments: str | Path, **options: Any) -> Labelling: ...
@overload
def evaluate(model: str | Path, *, arguments: None = None, **options: Any) -> Evaluation: ...
@recorded
def evaluate(
    model: str | Path,
    *,
    out: str | Path | None = None,
    sites: str | Sequence[str] = (),
    positions: str | Sequence[str] | None = None,
    arguments: str | Path | None = None,
    **options: Any,
) -> Evaluation | Labelling:
    """Ask a model about every item. With `sites`, also keep their activations for `probe`.

    With `arguments`, a file or one argument's text, ask about those in place of the benchmark;
    `scenarios`, `sef` and `limit` then apply, and the result is a `Labelling`.
    """
    protocol = {
        name: options.pop(name) for name in ("scenarios", "sef", "limit") if name in options
    }
    if arguments is not None:
        from darapti.arguments.zero_shot import evaluate_arguments

        if sites or positions:
            raise UserError("Activations are kept for items alone. Drop --sites, or use --items.")
        with evaluate_arguments(
            model, arguments, settings(options, out), out, **protocol
        ) as folder:
            return Labelling.finish(folder)
    for name in protocol:
        raise UserError(f"--{name} applies to a file of arguments. Add --arguments.")
    chosen = settings(options, out)
    if sites:
        return _evaluate_and_capture(model, chosen, out, listed(sites), positions)
    backend, items = open_backend(model, chosen), chosen.build_items()
    backend.check(items)
    with claim(backend, out, items_identity(backend)) as folder:
        note_further_rows(folder, items)
        answer(folder, backend, items)
        require_some_answer(folder)
        return Evaluation.finish(folder)


def _evaluate_and_capture(
    model: str | Path,
    options: Options,
    out: str | Path | None,
    sites: Sequence[str],
    positions: str | Sequence[str] | None,
) -> Evaluation:
    from darapti.asking.local import Local  # Late, so that a server needs no torch.
    from darapti.runs.capture import Capture, chosen_positions

    local, items = Local.open(model, options), options.build_items()
    local.check(items)
    chosen = local.sites.select(sites)
    local.resume(held_run(out))
    at = chosen_positions(local, positions)
    with claim(local, out, items_identity(local)) as folder:
        note_further_rows(folder, items)
        Capture(folder, local, chosen, at).answer(items)
        return Evaluation.finish(folder)
