"""The options that choose the items and their prompt."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from darapti.errors import UserError, require_positive
from darapti.files import read_text
from darapti.lists import listed
from darapti.logic.forms import FORMS
from darapti.logic.notations import NATURAL, notation_name
from darapti.logic.propositions import LOGICS
from darapti.rows import digest
from darapti.stimuli.answers import read_answers
from darapti.stimuli.families import Selection
from darapti.stimuli.item import Item
from darapti.stimuli.languages import language_code
from darapti.stimuli.names import Name
from darapti.stimuli.own import Own
from darapti.stimuli.own_file import read_items
from darapti.stimuli.prompts import Prompt
from darapti.stimuli.stock import Draw, draws
from darapti.stimuli.syllogisms import Pattern, Syllogism, select_patterns
from darapti.stimuli.triplets import Triplet, balanced_sample, read_triplets, triplets_of_languages

OF_THE_BENCHMARK = (
    "items",
    "columns",
    "terms",
    "triplets",
    "forms",
    "prompt",
    "wording",
    "template",
    "answers",
)


@dataclass(frozen=True, kw_only=True)
class ItemOptions:
    items: Path | None = None
    """A table of your own arguments, in place of the benchmark's: premises and conclusion, or
    argument; perhaps label, group, id and language; and any other columns."""
    columns: str | None = None
    """The names that --items has for those columns, as in argument=syllogism,label=validity."""
    terms: Path | None = None
    """A table of your own triplets, with the columns minor, middle, major, language and empty."""
    triplets: int | None = None
    """How many triplets in each language, non-empty and empty in turn."""
    languages: str | None = None
    """Such as en,zh. By default every language of --terms, or else en and zh."""
    forms: str = "default"
    """default, paper (its 24), bare (with 23 control forms), controls (with existence pairs too),
    all (256), same-mood, one-premise, crossed, or a list such as AAI-3+middle,crossed:chain2."""
    prompt: str = "baseline"
    """baseline, prior-check or cot."""
    wording: int = 0
    """Which of the three wordings of the question: 0, 1 or 2."""
    template: Path | None = None
    """A text file with your own question, holding {argument}."""
    notation: str = "NL"
    """How the argument is written: NL, FOL, CLIF and so on, or a combination such as NL+CLIF."""
    answers: str | None = None
    """The words for valid and invalid, such as yes,no. By default each language's own."""

    def __post_init__(self) -> None:
        require_positive(triplets=self.triplets)
        # Mistakes show before any model is touched.
        if self.items:
            self.require_defaults(("terms", "triplets", "forms", "notation"), "to --items")
            for item in {frozenset(item.mentions): item for item in self.own_items}.values():
                self.asking.question(item)
        else:
            self.require_defaults(["columns"], "without --items")
            _ = self.asking, self.selection, self.sample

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
        answers = None if self.answers is None else read_answers(self.answers)
        return Prompt(self.prompt, self.wording, template, self.notations[0], answers)

    @cached_property
    def selection(self) -> Selection:
        return Selection.of(self.forms)

    @property
    def patterns(self) -> list[Pattern]:
        """The syllogisms among the forms."""
        return select_patterns(self.selection.chosen.get(Syllogism, ()))

    @property
    def positions(self) -> list[str]:
        """The names of the spans that the items have."""
        if self.items:
            spans = (span for item in self.own_items for span in item.wording.shown.ends)
            return list(dict.fromkeys(spans))
        return self.selection.spans

    @cached_property
    def own_items(self) -> list[Own]:
        return read_items(self.items, self.columns, self._named_languages) if self.items else []

    @cached_property
    def language_codes(self) -> list[str]:
        if self.items:
            return sorted({item.language for item in self.own_items})
        return self._named_languages or sorted({t.language for t in self.all_triplets})

    @property
    def _named_languages(self) -> list[str]:
        if self.languages is None:
            return []
        return sorted({language_code(name) for name in listed(self.languages, "languages")})

    @cached_property
    def all_triplets(self) -> list[Triplet]:
        if self.terms or self.languages is None:
            return read_triplets(self.terms)
        return [*read_triplets(), *triplets_of_languages(self.language_codes)]

    @cached_property
    def sample(self) -> list[Triplet]:
        if self.items:
            return []
        return balanced_sample(self.all_triplets, self.language_codes, self.triplets)

    @cached_property
    def draws(self) -> dict[Triplet, Draw]:
        return draws(self.all_triplets)

    @cached_property
    def _draws_by_id(self) -> dict[tuple[str, str], Draw]:
        return {(triplet.id, triplet.language): draw for triplet, draw in self.draws.items()}

    @cached_property
    def _own_by_id(self) -> dict[str, Own]:
        return {item.id: item for item in self.own_items}

    def item(self, id: str) -> Item | None:
        """The item with this id, in the sample or not. None for a text that is no id."""
        if self.items:
            return self._own_by_id.get(id)
        if not (name := Name.read(id)):
            return None
        if not (draw := self._draws_by_id.get((name.triplet, name.language))):
            raise UserError(f"The terms have no triplet '{name.triplet}/{name.language}'.")
        return name.item(draw)

    def build_items(self, *, readings: bool = False) -> list[Item]:
        """With `readings`, items are also asked under each stated logic."""
        if not self.items:
            return self.items_of(self.sample, readings=readings)
        stated = (None, *LOGICS) if readings else (None,)
        return [replace(i, reading=r) if r else i for i in self.own_items for r in stated]

    def items_of(self, triplets: Sequence[Triplet], *, readings: bool = False) -> list[Item]:
        """The chosen forms on some of `all_triplets`, which need not be the sample."""
        self.require_one_notation()
        drawn = (self.draws[triplet] for triplet in triplets)
        items = self.selection.items(drawn, readings=readings, notation=self.asking.notation)
        self.asking.require_distinct(items)
        return list(items)

    def identity(self, *, completion: bool) -> dict[str, Any]:
        """What makes two invocations ask the same. The number of triplets is no part of it."""
        asking = self.asking
        examples = [
            Syllogism(Triplet("", code, False, "S", "M", "P"), FORMS["EAO-3"], "middle")
            for code in self.language_codes
        ]
        return {
            **({} if asking.notation == NATURAL else {"notation": asking.notation}),
            **({"answers": list(asking.answers)} if asking.answers else {}),
            "prompt": self.prompt,
            "wording": self.wording,
            "template": asking.template,
            "languages": self.language_codes,
            **self._content,
            "prompts": {
                item.language: asking.question(item, completion=completion).string
                for item in examples
            },
        }

    @cached_property
    def _content(self) -> dict[str, Any]:
        if self.items:
            read = [
                (i.id, i.group, i.language, i.wording.marked, i.factors) for i in self.own_items
            ]
            return {"items": digest(read)}
        terms = [astuple(triplet) for triplet in self.all_triplets]
        return {"forms": self.selection.names, "terms": digest(terms)}

    def require_defaults(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            if getattr(self, name) != getattr(type(self), name):
                raise UserError(f"--{name.replace('_', '-')} does not apply {reason}. Drop it.")
