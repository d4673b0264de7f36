"""`finetune --logic` and `--switch`: from the user's options to a course, and to its result."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from darapti.asking.local import Local
from darapti.engine.memory import release_memory
from darapti.engine.sites import Site, Sites
from darapti.errors import UserError
from darapti.lists import numbers
from darapti.logic.propositions import Logic
from darapti.options import Options
from darapti.rows import Row
from darapti.runs.folder import Folder
from darapti.stimuli.crossed import Crossed
from darapti.stimuli.triplets import Triplet, balanced_sample
from darapti.training import planting
from darapti.training.finetuning import Finetuning
from darapti.training.lessons import Lessons, taught_schemas
from darapti.training.recipe import Patience, Recipe, hardware_choices, training_hardware
from darapti.training.switch import require_bias
from darapti.training.teach import Course

# Enough to find the terms among the premises and compare them, and then to read the variable.
_BLOCKS_BELOW, _BLOCKS_ABOVE = 10, 5
_TAUGHT = Recipe(None, None, 280, 2e-4, batch=16, sets=4, patience=(Patience(900, 0.09),))
# The second hold is on chains of any length, at half of the learning rate.
_HOLDS = Patience(900, 0.8), Patience(400, 0.25, at=5 / 6, window=40)
_PLANTED = Recipe(None, None, 180, 4e-4, batch=0, sets=2, patience=_HOLDS)


@dataclass(frozen=True)
class Twin:
    """What the user asked for. Where a field is None, the kind of twin settles it."""

    logic: Logic | None
    plant: int | None
    switch: int | None
    blocks: str | Sequence[int] | None
    steps: int | None
    learning_rate: float | None

    def train(self, local: Local, out: str | Path | None) -> Finetuning:
        if local.interventions or (local := local.as_templated()).reasons:
            raise UserError("finetune teaches one-word answers: use no thinking, cot or edit.")
        course = self.course(local)
        site = course.plant or course.switch
        place: Row = {"layer": site.layer, "site": site.name} if site else {}
        identity = {
            "kind": "finetuning",
            **{key: value for key, value in local.identity.items() if key != "generation"},
            **local.options.identity(completion=local.completes),
            **asdict(course.recipe),
            "dtype": course.hardware.dtype,
            "unseen_triplets": course.unseen,
            "plant": place | {"position": planting.POSITION} if course.plant else None,
            "switch": place if course.switch else None,
        }
        kind = "planted" if course.plant else self.logic or "switch"
        facts = {key: local.facts[key] for key in ("model", "parameters", "device")}
        with Folder.claim(out, f"{local.checkpoint.short_name}-{kind}", identity, facts) as folder:
            if not folder.has("training.json"):
                try:
                    course.teach(folder)
                finally:
                    release_memory()
            return Finetuning.of(folder)

    def course(self, local: Local) -> Course:
        """Train on the last `triplets` triplets (by default half), which samples reach last."""
        options, checkpoint = local.options, local.checkpoint
        plant, switch = self._sites(local.sites) if self._layer is not None else (None, None)
        if switch:
            require_bias(checkpoint, switch)
        codes, everything = options.language_codes, options.all_triplets
        each = max(sum(triplet.language == code for triplet in everything) for code in codes)
        unseen = max(0, each - options.triplets) if options.triplets else each // 2
        first = balanced_sample(everything, codes, unseen)
        triplets = balanced_sample(everything, codes, None)[len(first) :]
        lessons, held_out = _lessons(options, first, triplets)
        if plant and not any("real" in stock.links for stock in lessons.stocks):
            raise UserError(
                "--plant needs crossed items with the real link. Add crossed to --forms."
            )
        if plant:
            lessons, held_out = lessons.crossed(paired=True), held_out.crossed(paired=False)
        links = {link for stock in lessons.stocks for link in stock.links}
        if self.logic != "modern" and links == {"denial"}:
            raise UserError(
                "Traditional logic gives a denial no label. Add other links to --forms."
            )
        recipe = self._recipe(local, crossed=bool(lessons.stocks))
        trained = sum(w.numel() for w in recipe.weights(checkpoint.skeleton, local))
        choices = hardware_choices(local.hardware(), local.weights.machine.memories, options.dtype)
        remedy = "Train fewer with --blocks, or name a smaller model."
        hardware = training_hardware(checkpoint, choices, trained, remedy)
        local.encode(lessons.draw(0, recipe.batch, recipe.sets))  # They must fit the context.
        ids = [triplet.id for triplet in triplets]
        return Course(local, hardware, recipe, lessons, held_out, ids, unseen, plant, switch)

    @property
    def _layer(self) -> int | None:
        return self.switch if self.plant is None else self.plant

    def _sites(self, sites: Sites) -> tuple[Site | None, Site | None]:
        last = len(sites.blocks) - 2
        if self._layer not in range(last + 1):
            raise UserError(
                f"Cannot use layer {self._layer}. Choose from 0 to {last}, so that a later block "
                "can read it."
            )
        if self.plant is None:
            return None, sites[f"blocks.{self.switch}.hook_mlp_out"]
        return sites[f"blocks.{self.plant}.hook_resid_post"], None

    def _recipe(self, local: Local, *, crossed: bool) -> Recipe:
        blocks = (
            None
            if self.blocks is None
            else numbers("blocks", self.blocks, range(len(local.sites.blocks)))
        )
        if self.plant is not None:
            near = range(self.plant - _BLOCKS_BELOW, self.plant + _BLOCKS_ABOVE + 1)
            blocks = blocks or [block for block in near if 0 <= block < len(local.sites.blocks)]
            if not blocks[0] <= self.plant < blocks[-1]:
                raise UserError(
                    f"--blocks must hold a block up to {self.plant}, which writes the variable, "
                    "and a later one, which reads it."
                )
        if not crossed:
            return Recipe(self.logic, blocks, self.steps or 200, self.learning_rate or 1e-4, 24)
        usual = _TAUGHT if self.plant is None else _PLANTED
        return replace(
            usual,
            logic=self.logic,
            blocks=blocks,
            steps=self.steps or usual.steps,
            learning_rate=self.learning_rate or usual.learning_rate,
            patience=() if self.steps else usual.patience,
        )


def _lessons(
    options: Options, first: Sequence[Triplet], triplets: Sequence[Triplet]
) -> tuple[Lessons, Lessons]:
    """For training, and for the test, which shares no term and if possible no schema with it."""
    unseen, items = (options.items_of(part) if part else [] for part in (first, triplets))
    schemas = list(dict.fromkeys(i.schema for i in (*unseen, *items) if isinstance(i, Crossed)))
    schemas.sort(key=lambda schema: schema.name)
    taught = taught_schemas(schemas)
    untaught = [schema for schema in schemas if schema not in taught] or schemas
    # Unless languages are named, the crossed items, which are slow to learn, are taught in one.
    languages = options.language_codes[: None if options.languages else 1]
    own = {term for triplet in triplets for term in triplet.terms.values()}
    other = {term for triplet in first for term in triplet.terms.values()} - own
    return (
        Lessons.of(items, taught, languages, other, options.seed),
        Lessons.of(unseen, untaught, languages, own, options.seed),
    )
