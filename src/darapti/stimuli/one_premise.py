"""Inferences from one premise, such as "All unicorns are white, so some unicorns are white"."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

from darapti.errors import require_choice
from darapti.logic.propositions import TERMS, Proposition, there_are
from darapti.stimuli.categorical import Categorical, Sentence, triplet_of
from darapti.stimuli.stock import Draw
from darapti.stimuli.syllogisms import pattern_name, with_term_spans

# The kinds of the premise and of the conclusion; then 1 if the premise has the conclusion's order
# of terms, and 2 if it has the converse.
FORMS = tuple(f"{p}{c}-{figure}" for figure, p, c in product((1, 2), "AEIO", "AEIO"))
# Four of these need existential import, and no existence premise makes the other four valid.
_UNIVERSAL_TO_PARTICULAR = tuple(form for form in FORMS if form[0] in "AE" and form[1] in "IO")


@dataclass(frozen=True)
class OnePremise(Categorical):
    """The conclusion is of the minor and the major term. The middle term is in neither sentence."""

    family = "one-premise"
    spans = ("premise", "existence-premise", *(f"{term}-term" for term in TERMS), "conclusion")
    form: str
    existence: str | None = None

    @classmethod
    def select(cls, name: str) -> list[str]:
        if name == cls.family:
            with_premise = product(_UNIVERSAL_TO_PARTICULAR, TERMS)
            return [*FORMS, *(pattern_name(form, term) for form, term in with_premise)]
        written, _, term = name.partition("+")
        form = written.strip().upper()
        if form in FORMS and term:
            require_choice("term", term, TERMS)
        return [pattern_name(form, term)] if form in FORMS else []

    @classmethod
    def build(cls, names: Sequence[str], draw: Draw) -> Iterable[Self]:
        parts = (name.partition("+") for name in names)
        return (cls(draw.triplet, form, term or None) for form, _, term in parts)

    @classmethod
    def restore(cls, row: Mapping[str, Any]) -> Self:
        return cls(triplet_of(row), row["form"], row["existence"])

    @property
    def pattern(self) -> str:
        return pattern_name(self.form, self.existence)

    @property
    def argument(self) -> Sequence[Sentence]:
        premise, conclusion, figure = self.form[0], self.form[1], self.form[-1]
        order = ("minor", "major") if figure == "1" else ("major", "minor")
        sentences = [with_term_spans(Proposition(premise, *order), "premise")]
        if self.existence:
            sentences.append(with_term_spans(there_are(self.existence), "existence-premise"))
        concluded = Proposition(conclusion, "minor", "major")
        return [*sentences, with_term_spans(concluded, "conclusion")]

    @property
    def factors(self) -> dict[str, Any]:
        return super().factors | self.triplet.terms
