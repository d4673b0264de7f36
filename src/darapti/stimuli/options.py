"""The options that choose the items and their prompt."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from darapti.errors import UserError, require_positive
from darapti.files import read_text
from darapti.lists import listed
from darapti.logic.notations import notation_name
from darapti.stimuli.items import Item, Pattern, build_items, select_patterns
from darapti.stimuli.languages import language_code
from darapti.stimuli.prompts import Prompt
from darapti.stimuli.triplets import Triplet, balanced_sample, read_triplets, triplets_of_languages

OF_THE_BENCHMARK = ("terms", "triplets", "forms", "prompt", "wording", "template")


@dataclass(frozen=True, kw_only=True)
class ItemOptions:
    terms: Path | None = None
    """A table of your own triplets, with the columns minor, middle, major, language and empty."""
    triplets: int | None = None
    """How many triplets in each language, non-empty and empty in turn."""
    languages: str | None = None
    """Such as en,zh. By default every language of --terms, or else en and zh."""
    forms: str = "controls"
    """paper (its 24), bare (with 23 control forms), controls (with existence pairs too), all, or
    a list such as AAA-1,AAI-3,AAI-3+middle."""
    prompt: str = "baseline"
    """baseline, prior-check or cot."""
    wording: int = 0
    """Which of the three wordings of the question: 0, 1 or 2."""
    template: Path | None = None
    """A text file with your own question, holding {argument}."""
    notation: str = "NL"
    """How the argument is written: NL, FOL, CLIF and so on, or a combination such as NL+CLIF."""

    def __post_init__(self) -> None:
        require_positive(triplets=self.triplets)
        _ = self.asking, self.patterns, self.sample  # Mistakes show before any model is touched.

    @cached_property
    def notations(self) -> list[str]:
        """Only `evaluate --arguments` takes more than one."""
        return list(dict.fromkeys(map(notation_name, listed(self.notation, "notations"))))

    def require_one_notation(self) -> None:
        if len(self.notations) > 1:
            raise UserError("Name one notation for each run, and `compare` the runs.")

    @cached_property
    def asking(self) -> Prompt:
        template = read_text(self.template) if self.template else None
        return Prompt(self.prompt, self.wording, template, self.notations[0])

    @cached_property
    def patterns(self) -> list[Pattern]:
        return select_patterns(listed(self.forms, "forms"))

    @cached_property
    def language_codes(self) -> list[str]:
        if self.languages is None:
            return sorted({triplet.language for triplet in self.all_triplets})
        return sorted({language_code(name) for name in listed(self.languages, "languages")})

    @cached_property
    def all_triplets(self) -> list[Triplet]:
        if self.terms or self.languages is None:
            return read_triplets(self.terms)
        return [*read_triplets(), *triplets_of_languages(self.language_codes)]

    @cached_property
    def sample(self) -> list[Triplet]:
        return balanced_sample(self.all_triplets, self.language_codes, self.triplets)

    def items(self, *, readings: bool = False) -> list[Item]:
        self.require_one_notation()
        self.asking.require_distinct(self.sample, self.patterns)
        return build_items(self.sample, self.patterns, samples=self._samples, readings=readings)

    @property
    def _samples(self) -> int:
        return 1

    def require_defaults(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            if getattr(self, name) != getattr(type(self), name):
                raise UserError(f"--{name.replace('_', '-')} does not apply {reason}. Drop it.")
