"""An item: an argument with its labels, its factors, its group and its named spans."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

from darapti.logic.notations import NATURAL
from darapti.logic.propositions import Logic
from darapti.stimuli.text import Text


@dataclass(frozen=True)
class Item(ABC):
    """Each family is a subclass, whose fields are the things that it varies."""

    family: ClassVar[str]
    _: KW_ONLY
    reading: Logic | None = None
    """The logic that the prompt tells the model to use, if any."""
    sample: int = 0

    @property
    @abstractmethod
    def stem(self) -> str:
        """The id, less the reading and the sample."""

    @property
    @abstractmethod
    def language(self) -> str: ...

    @property
    @abstractmethod
    def group(self) -> str:
        """Items of one group stay in one split."""

    @property
    @abstractmethod
    def labels(self) -> Mapping[Logic, bool | None]:
        """Whether it is valid in each logic. None where that logic gives no label."""

    @property
    @abstractmethod
    def factors(self) -> dict[str, Any]:
        """The further columns of its row."""

    @property
    @abstractmethod
    def mentions(self) -> Mapping[str, Sequence[str]]:
        """The terms that a prompt's {minor}, {middle} and {major} stand for."""

    @abstractmethod
    def sentences(self, notation: str = NATURAL) -> Sequence[Text]:
        """The premises and then the conclusion, with their spans."""

    @classmethod
    @abstractmethod
    def restore(cls, row: Mapping[str, Any]) -> Self:
        """The item of a row of this family, with no reading and no sample."""

    @property
    def id(self) -> str:
        reading = f"@{self.reading}" if self.reading else ""
        sample = f"#{self.sample}" if self.sample else ""
        return f"{self.stem}{reading}{sample}"

    @property
    def as_written(self) -> Text | None:
        """The whole argument, if it is not to be laid out as premises and a conclusion."""
        return None

    @property
    def premises(self) -> tuple[str, ...]:
        return tuple(sentence.string for sentence in self.sentences()[:-1])

    @property
    def conclusion(self) -> str:
        return self.sentences()[-1].string

    def to_row(self) -> dict[str, Any]:
        *premises, conclusion = (sentence.string for sentence in self.sentences())
        return {
            "id": self.id,
            "family": self.family,
            "language": self.language,
            "group": self.group,
            "premises": premises,
            "conclusion": conclusion,
            "traditional": self.labels["traditional"],
            "modern": self.labels["modern"],
            "reading": self.reading,
            "sample": self.sample,
            **self.factors,
        }

    @staticmethod
    def from_row(row: Mapping[str, Any]) -> "Item":
        from darapti.stimuli.families import FAMILIES  # They are subclasses of this one.

        item = FAMILIES[row.get("family", "syllogism")].restore(row)
        return replace(item, reading=row["reading"], sample=row["sample"])


AnyItem = TypeVar("AnyItem", bound=Item)


def repeated(items: Iterable[AnyItem], samples: int) -> list[AnyItem]:
    """Each item once for each reply that is to be sampled."""
    return [replace(item, sample=n) if n else item for item in items for n in range(samples)]
