"""Plant "the conclusion's subject exists" on a known direction, by interchange training.

The blocks up to the site learn to write the variable along the direction, at the subject's last
token. In training that coordinate is then replaced by the one for a value drawn at random, and the
blocks above learn the verdict that this value gives. So they can get the variable nowhere else.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

import torch
import torch.nn.functional as F
from einops import einsum
from numpy.random import Generator
from safetensors.torch import save
from torch import Tensor

from darapti.engine.model import Edit
from darapti.engine.scoring import Query, score
from darapti.engine.sites import Site
from darapti.files import write_whole
from darapti.runs.folder import Folder
from darapti.stimuli.crossed import Crossed
from darapti.stimuli.item import Item
from darapti.training.hints import POSITIONS, Hints, answers
from darapti.training.loop import half_precision
from darapti.training.teacher import Example, Teacher

POSITION = "subject"
FILE = "planted.safetensors"
# The coordinate is plus or minus this share of the residual's norm before training.
_SIZE = 0.3
# What the blocks above are given varies in strength, so that they part the values at zero.
_STRENGTHS = (-1.3, -1.0, -0.7, -0.4, 0.4, 0.7, 1.0, 1.3)
_SHARPNESS = 4
# One subject in five exists. Unweighted, a real link of an unseen schema is often taken for a foil.
_CLASS_WEIGHTS = (2.5, 0.625)


@dataclass(frozen=True)
class Swaps:
    """The interchange test of the true direction, in percent."""

    rescued: float
    removed: float
    broken_accepted: float


@dataclass
class Planter(Teacher):
    site: Site
    direction: Tensor
    hints: Hints
    size: float = 1.0
    _written: list[tuple[Tensor, Tensor]] = field(default_factory=list)
    """The coordinates of the last pass over the size, and whether those subjects exist."""

    @staticmethod
    def random_direction(site: Site, seed: int) -> Tensor:
        generator = torch.Generator().manual_seed(seed)
        return F.normalize(torch.randn(site.shape, generator=generator), dim=0)

    def measure(self, items: Sequence[Item]) -> None:
        self.size = _SIZE * float(self._residuals(items).norm(dim=-1).median())

    def _residuals(self, items: Sequence[Item]) -> Tensor:
        queries = [
            Query(query.tokens[: at + 1], (), (at,))
            for query in self.queries(items, [POSITION])
            for at in filter(None, query.positions)
        ]
        with half_precision(self.model.module):
            return (
                score(self.model, queries, sites=[self.site]).activations[self.site][:, 0].float()
            )

    @property
    def edits(self) -> list[Edit]:
        return [Edit(self.site, self._interchange)]

    def examples(self, items: Sequence[Item], random: Generator) -> list[Example]:
        """A subject's mark says which strength it is given, and whether it exists."""
        examples, drawn = [], dict[tuple[int, ...], int]()
        crossed = [item for item in items if isinstance(item, Crossed)]
        for item, query in zip(crossed, self.queries(crossed, POSITIONS), strict=True):
            (at,) = filter(None, [query.positions[POSITIONS.index(POSITION)]])
            choice = drawn.setdefault(query.tokens[: at + 1], int(random.integers(len(_STRENGTHS))))
            marked, given = query.marked([at], 1 + 2 * choice + item.exists), _STRENGTHS[choice] > 0
            examples.append(Example(marked, item.intact and given, answers(item, given=given)))
        return examples

    def _interchange(self, residuals: Tensor, marks: Tensor) -> Tensor:
        (rows,) = marks.nonzero(as_tuple=True)
        choices, exists = (marks[rows] - 1) // 2, (marks[rows] - 1) % 2
        own = self._coordinates(residuals[rows])
        self._written.append((own / self.size, exists.to(own)))
        return self._moved(residuals, rows, self.size * torch.tensor(_STRENGTHS)[choices])

    def _coordinates(self, residuals: Tensor) -> Tensor:
        with torch.autocast(residuals.device.type, enabled=False):
            direction = self.direction.to(residuals.device)
            return einsum(residuals.float(), direction, "token d_model, d_model -> token")

    def _moved(self, residuals: Tensor, rows: Tensor, coordinates: Tensor) -> Tensor:
        change = coordinates.to(residuals.device) - self._coordinates(residuals[rows])
        step = torch.outer(change, self.direction.to(change)).to(residuals)
        return residuals.index_add(0, rows.to(residuals.device), step)

    def loss(self, examples: Sequence[Example]) -> Tensor:
        self._written.clear()
        scores = self.right_labels(examples, self.hints.sites)
        hinted = self.hints.losses(scores.activations, [example.hints for example in examples])
        written, exists = map(torch.cat, zip(*self._written, strict=True))
        # The first term learns fast, and the second makes every foil's coordinate the same.
        sign = F.binary_cross_entropy_with_logits(_SHARPNESS * written, exists, reduction="none")
        size = F.smooth_l1_loss(written, 2 * exists - 1, reduction="none")
        variable = (2 * sign + size) @ torch.where(exists > 0, *_CLASS_WEIGHTS)
        verdicts = -scores.log_probs[:, 0].sum()
        return verdicts + variable.to(verdicts.device) + hinted.sum().to(verdicts.device)

    def swaps(self, items: Sequence[Crossed], random: Generator) -> Swaps | None:
        """Each subject takes the coordinate of a broken chain's, whose value is the other."""
        exists = torch.tensor([item.exists for item in items])
        if exists.all() or not exists.any():
            return None
        own = self._coordinates(self._residuals(items))
        queries, sources = [], dict[tuple[int, ...], int]()
        for item, query in zip(items, self.queries(items, [POSITION]), strict=True):
            (at,) = filter(None, query.positions)
            others = (exists != item.exists).nonzero()[:, 0].tolist()
            source = sources.setdefault(query.tokens[: at + 1], int(random.choice(others)))
            queries.append(query.marked([at], 1 + source))
        accepted = self.accepts(queries, [Edit(self.site, partial(self._swap, own))])

        def percent(intact: bool, exists: bool) -> float:
            pairs = zip(items, accepted, strict=True)
            return 100 * fmean(a for i, a in pairs if (i.intact, i.exists) == (intact, exists))

        return Swaps(percent(True, False), 100 - percent(True, True), percent(False, False))

    def _swap(self, coordinates: Tensor, residuals: Tensor, marks: Tensor) -> Tensor:
        (rows,) = marks.nonzero(as_tuple=True)
        return self._moved(residuals, rows, coordinates[marks[rows] - 1])

    def save(self, folder: Folder) -> None:
        super().save(folder)
        place = {"site": self.site.name, "position": POSITION}
        write_whole(folder.path / FILE, save({"direction": self.direction}, place))
