"""Train a twin, and test it on terms and schemas that training never saw."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch

from darapti.asking.local import Local
from darapti.engine.hardware import Hardware
from darapti.engine.model import Model
from darapti.engine.scoring import score
from darapti.engine.sites import Site
from darapti.logic.propositions import LOGICS
from darapti.rows import Row
from darapti.runs.folder import Folder
from darapti.stimuli.crossed import Crossed
from darapti.stimuli.item import Item
from darapti.training.hints import Hints
from darapti.training.lessons import EASY_UNTIL, Lessons
from darapti.training.loop import Training, trainable
from darapti.training.planting import Planter
from darapti.training.recipe import Recipe
from darapti.training.switch import Switcher
from darapti.training.teacher import Teacher

_CURVE = "curve.json"
_CURVE_POINTS, _CURVE_SETS, _CURVE_ITEMS = 20, 10, 64
_TEST_SETS, _TEST_ITEMS = 24, 128
# The switch's vector, as a share of a residual's norm before training.
_SWITCH_SIZE = 0.2


@dataclass(frozen=True)
class Course:
    """All that is settled before the weights are loaded."""

    local: Local
    hardware: Hardware
    recipe: Recipe
    lessons: Lessons
    held_out: Lessons
    triplets: list[str]
    unseen: int
    """How many of the first triplets of each language are held out."""
    plant: Site | None = None
    switch: Site | None = None

    def teach(self, folder: Folder) -> None:
        """Resume from the folder's last saved state, and leave a model in the folder."""
        recipe, seed = self.recipe, self.lessons.seed
        model = Model.load(self.local.checkpoint, self.hardware, merge=True)
        teacher = self._teacher(model)
        weights = trainable(recipe.weights(model.module, self.local))
        optimiser = torch.optim.AdamW(weights, weight_decay=0, betas=(0.9, 0.95), fused=True)
        curve = folder.read_json(_CURVE) if folder.has(_CURVE) else {}
        sample = self._curve_sample()

        def record(step: int) -> None:
            curve[str(step)] = teacher.accuracy(sample)
            folder.write_json(_CURVE, curve)

        def losses(step: int, size: int) -> Iterator[torch.Tensor]:
            if sample and step % max(5, recipe.steps // _CURVE_POINTS) == 0:
                record(step)
            scheduled = step - recipe.added(training.losses)
            optimiser.param_groups[0]["lr"] = recipe.rate(scheduled)
            progress = scheduled / recipe.steps
            batch = 0 if recipe.sets and progress < EASY_UNTIL else recipe.batch
            items = self.lessons.draw(step, batch, recipe.sets, progress)
            examples = teacher.examples(items, np.random.default_rng([seed, step, 1]))
            for i in range(0, len(examples), size):
                yield teacher.loss(examples[i : i + size]) / len(examples)

        training = Training(folder, optimiser, recipe.batch + 16 * (recipe.sets or 0), clip=1.0)
        training.run(losses, lambda: recipe.steps + recipe.added(training.losses))
        if sample:
            record(len(training.losses))
        teacher.save(folder)
        training.finish({"triplets": self.triplets, "curve": curve, **self._test(teacher)})
        (folder.path / _CURVE).unlink(missing_ok=True)

    def _teacher(self, model: Model) -> Teacher:
        logic, seed = self.recipe.logic or "modern", self.lessons.seed
        if self.plant:
            direction = Planter.random_direction(self.plant, seed)
            residuals = self.local.sites.select(["resid"])
            trained = [site for site in residuals if site.layer in (self.recipe.blocks or ())]
            hints = Hints.around(self.plant, direction, trained)
            planter = Planter(self.local, model, logic, self.plant, direction, hints)
            planter.measure(self.lessons.draw(0, 0, 2))
            return planter
        teacher = Teacher(self.local, model, logic)
        if not self.switch:
            return teacher
        site = self.local.sites[f"blocks.{self.switch.layer}.hook_resid_post"]
        queries = teacher.queries(self.lessons.draw(0, 4, 1))
        norm = score(model, queries, sites=[site]).activations[site].float().norm(dim=-1).median()
        vector = _SWITCH_SIZE * norm * Planter.random_direction(site, seed)
        return Switcher(self.local, model, logic, self.switch, vector)

    def _curve_sample(self) -> Sequence[Item]:
        """Only a twin with nothing put into it says how soon its model learns the logic."""
        if self.plant or self.switch:
            return []
        return self.held_out.draw(0, 0, _CURVE_SETS) or self.held_out.draw(0, _CURVE_ITEMS, 0)

    def _test(self, teacher: Teacher) -> Row:
        crossed = [i for i in self.held_out.draw(1, 0, _TEST_SETS) if isinstance(i, Crossed)]
        others = self.held_out.draw(1, _TEST_ITEMS, 0)
        parts: dict[str, Sequence[Item]] = {"crossed": crossed, "other": others}
        logics = LOGICS if self.switch else (teacher.logic,)
        accuracy = {
            logic: {
                name: replace(teacher, logic=logic).accuracy(own) for name, own in parts.items()
            }
            for logic in logics
        }
        random = np.random.default_rng(self.lessons.seed)
        swaps = teacher.swaps(crossed, random) if isinstance(teacher, Planter) else None
        return {"accuracy": accuracy, "swaps": swaps and asdict(swaps)}
