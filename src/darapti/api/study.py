"""`study`: evaluate, probe, compare and intervene on a set of checkpoints, in one report."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from darapti.asking.costs import Costs
from darapti.errors import require_positive
from darapti.probing.plan import Plan
from darapti.results.comparison import Comparison
from darapti.runs.command import recorded
from darapti.runs.folder import Folder, slug
from darapti.studies.causal_tests import CausalTests, Studied
from darapti.studies.comparing import save_comparison
from darapti.studies.learning import Learning
from darapti.studies.plan import plan_study, study_identity
from darapti.studies.steps import run_probe


@recorded
def study(
    *models: str | Path,
    out: str | Path | None = None,
    same_text: bool = False,
    contrasts: str | Sequence[str] | None = None,
    sites: str | Sequence[str] = "resid",
    positions: str | Sequence[str] | None = None,
    learning_steps: int | None = None,
    **options: Any,
) -> Comparison:
    """The main job. By default SmolLM2-135M and its Instruct checkpoint, on English items.

    With `same_text`, every checkpoint gets the base model's prompt, in place of its own template.
    With `learning_steps`, a copy of each is taught modern logic, to see how soon it learns.
    """
    require_positive(learning_steps=learning_steps)
    probing = partial(
        Plan.of, contrasts=contrasts, sites=sites, positions=positions, answer_all=True
    )
    plans = plan_study(models, options, out, probing, same_text=same_text)
    learners = [Learning(plan.local, learning_steps) for plan in plans] if learning_steps else []
    with Folder.claim(out, "study", study_identity(plans, out)) as folder:
        studied = []
        for number, plan in enumerate(plans, 1):
            home = folder.path / f"{number}-{slug(plan.local.name)}"
            studied.append(Studied(plan.local, run_probe(plan, home)))
        tests = CausalTests(folder.path, studied)
        tests.run()
        folders = [Folder(result.path) for result in (*(s.run for s in studied), *tests.done)]
        learnt = [
            learner.run(folder.path / f"taught-{learning_steps}-{each.run.path.name}")
            for learner, each in zip(learners, studied, strict=False)
        ]
        save_comparison(folder, folders, learnt, skipped=tests.skipped)
        return Comparison.finish(folder)


def dry_run_study(
    *models: str | Path,
    same_text: bool = False,
    contrasts: str | Sequence[str] | None = None,
    sites: str | Sequence[str] = "resid",
    positions: str | Sequence[str] | None = None,
    learning_steps: int | None = None,
    **options: Any,
) -> Costs:
    """What it would cost, but for the causal tests, which depend on what is found."""
    require_positive(learning_steps=learning_steps)
    probing = partial(
        Plan.of, contrasts=contrasts, sites=sites, positions=positions, answer_all=True
    )
    plans = plan_study(models, options, None, probing, same_text=same_text, looks=False)
    costs = [(plan.local, cost) for plan in plans for cost in plan.costs().models]
    if learning_steps:
        return Costs([Learning(local, learning_steps).added_to(cost) for local, cost in costs])
    return Costs([cost for _, cost in costs])
