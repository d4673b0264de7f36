"""How many steps each checkpoint of a study needs to learn modern logic."""

from dataclasses import replace
from pathlib import Path

from darapti.asking.costs import Cost
from darapti.asking.local import Local
from darapti.errors import UserError
from darapti.rows import Row
from darapti.studies.plan import without_replies
from darapti.training.twins import Twin


class Learning:
    """Every checkpoint gets the same items in the same order, at the same rates."""

    def __init__(self, local: Local, steps: int) -> None:
        """What cannot be trained is refused now, before any model runs."""
        options = local.options
        if options.items or options.ray:
            raise UserError(
                "--learning-steps teaches the built-in items, without --items or --ray."
            )
        self._local = local.under(replace(without_replies(options), triplets=None, prefill=None))
        self._twin = Twin("modern", None, None, None, steps, None)
        if not self._local.reasons:
            self._twin.course(self._local.as_templated())

    def added_to(self, cost: Cost) -> Cost:
        if self._local.reasons:
            return cost
        weights = self._local.checkpoint.parameters
        return replace(cost, training_steps=self._twin.steps, copy_bytes=4 * weights)

    def run(self, out: Path) -> Row | None:
        """None for a mode that reasons, since a one-word answer is what is taught."""
        if self._local.reasons:
            return None
        self._local.unload()
        taught = self._twin.train(self._local, out)
        return {"steps": len(taught.losses), "steps_to_learn": taught.steps_to_learn}
