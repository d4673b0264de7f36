"""What a contrast of two classes has to say of itself, and what it gets if it says nothing."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from darapti.probing import baselines
from darapti.probing.decoys import Decoys
from darapti.probing.design import Design
from darapti.probing.folds import Folds
from darapti.probing.intervals import Bootstrap
from darapti.probing.paired import PairedSearch
from darapti.probing.records import Measured
from darapti.probing.search import Contrast, Settings
from darapti.resampling import Floats


@dataclass(frozen=True)
class TwoClasses(Contrast):
    """A subclass gives its `cells`, and may add checks of its own."""

    unit: ClassVar[Literal["form", "triplet"]] = "form"
    """What its labels belong to."""
    too_good: ClassVar[float] = 0.8
    """From this AUROC of the baseline up, a probe is tested on the pairs that it gets wrong."""

    @abstractmethod
    def cells(self, examples: Any) -> Any:
        """The examples that it uses, each with a `label`."""

    def design(self, examples: Any, seed: int) -> Design:
        return Design.of_forms(self.cells(examples), self.unit, seed)

    def counted(self, table: Any) -> Any:
        """A mask of the cells that are fitted and tested. The others serve only for transfer."""
        return True

    def baseline(self, folds: Folds, seed: int) -> Floats:
        return baselines.surface_wins(folds, seed)

    def decoys(self, examples: Any) -> Decoys | None:
        return None

    def checks(self, bootstrap: Bootstrap, wins: Floats) -> dict[str, bool]:
        return {}

    def details(
        self, folds: Folds, wins: Floats, examples: Any, along: Callable[[list[str]], Floats]
    ) -> Measured:
        """Further fields of its result. `along` projects items on the chosen direction."""
        return Measured()

    def subsets(self, table: Any) -> dict[str, dict[str, Any]]:
        """Masks of the cells, between which a probe's transfer is measured."""
        counted = self.counted(table)
        return {
            "language": {code: counted & (table.language == code) for code in set(table.language)},
            "minor term": {
                "non-empty": counted & ~table["empty"],
                "empty": counted & table["empty"],
            },
        }

    def search(self, examples: Any, settings: Settings) -> PairedSearch:
        return PairedSearch(self, examples, settings)
