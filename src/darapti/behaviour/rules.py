"""Rival accounts of a model's verdicts: the two logics, the field's heuristics and learned rules.

Whatever is fitted is tested on forms that it was not fitted on.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np

from darapti.behaviour.answers import Answers
from darapti.behaviour.estimates import Estimate, Interval
from darapti.behaviour.features import FEATURES, Argument
from darapti.behaviour.kinds import Row
from darapti.behaviour.learning import LearnedRule, Truths, learn
from darapti.errors import UserError
from darapti.logic.propositions import LOGICS
from darapti.resampling import Floats

Rule = Callable[[Row], bool | None]
"""A user's account: whether the model will call a row's argument valid, or None for no view."""
Source = Literal["logic", "heuristic", "constant", "learned", "mixed", "own"]
_FOLDS = 5
_LEAST_READ = 20
# In points of agreement: what a learned rule that uses a logic must add to be worth listing.
_LEAST_GAIN = 2

_FIXED: dict[str, tuple[str, Callable[[Argument], object]]] = {
    "traditional": ("it follows when no term is empty", lambda a: a.traditional),
    "modern": ("it follows even if terms are empty", lambda a: a.modern),
    "atmosphere": (
        'the conclusion has "Some" just when a premise does, and is negative just when one is',
        lambda a: a.same_quantity and a.same_quality,
    ),
    "quantity": ('the conclusion has "Some" just when a premise does', lambda a: a.same_quantity),
    "quality": ("the conclusion is negative just when a premise is", lambda a: a.same_quality),
    "matching": (
        "the conclusion has the quantifier of the most cautious premise",
        lambda a: a.matches,
    ),
    "conversion": (
        "it follows once every premise is read both ways",
        lambda a: a.follows_if_converted,
    ),
    "scalar implicature": (
        'it follows when no term is empty, and does not say "Some" where "All" or "No" follows',
        lambda a: a.traditional and not a.weakened,
    ),
    "belief": ("the minor term is not empty in the real world", lambda a: not a.empty),
    "connection": (
        "the premises link the conclusion's terms, to each other and to any term said to exist",
        lambda a: a.terms_linked and (a.named_linked_to_subject or not a.named),
    ),
}


class Ranked(TypedDict):
    name: str
    rule: str
    source: Source
    agreement: float
    """The percentage of verdicts that it predicts."""
    interval: Interval | None
    verdicts: int


@dataclass(frozen=True)
class Account:
    name: str
    rule: str
    source: Source
    predicted: Floats
    """For each answer 1, 0, or NaN where it has no view."""

    def agreement(self, answers: Answers) -> Estimate:
        return answers.percent(1 - abs(self.predicted - answers.said), across_forms=True)


@dataclass(frozen=True)
class Rivals:
    answers: Answers
    accounts: Sequence[Account]

    @classmethod
    def fit(cls, answers: Answers, rules: Sequence[Rule] = ()) -> "Rivals":
        """On the verdicts whose arguments can be read, or on all if too few can."""
        answers = answers.readable
        parsed = answers.each(lambda pattern: pattern.argument is not None, bool)
        if not len(answers):
            return cls(answers, [])
        enough = parsed.sum() >= min(_LEAST_READ, len(answers) / 2)
        answers = answers[parsed] if enough else answers
        accounts = [_constant(answers)]
        if enough:
            accounts += _fixed(answers)
            accounts += _learned(answers, accounts)
        return cls(answers, [*accounts, *(_own(answers, rule) for rule in rules)])

    def ranked(self) -> list[Ranked]:
        """Best first. Of two that tie, the one that asks less of the model."""
        ranking = []
        for account in sorted(self.accounts, key=lambda account: account.source == "logic"):
            agreement = account.agreement(self.answers)
            if verdicts := int(np.isfinite(account.predicted).sum()):
                ranking.append(
                    Ranked(
                        name=account.name,
                        rule=account.rule,
                        source=account.source,
                        agreement=agreement.value,
                        interval=agreement.interval(within=(0, 100)),
                        verdicts=verdicts,
                    )
                )
        return sorted(ranking, key=lambda entry: -entry["agreement"])

    def unbeaten_by(self, logic: str) -> Account | None:
        """A rival that the logic is not shown to beat on the items where the two disagree."""
        labels = self.answers.labels(logic)
        for account in self.accounts:
            if account.source != "mixed" and (account.source, account.name) != ("logic", logic):
                disputed = abs(account.predicted - labels) == 1
                part = self.answers[disputed]
                if not part.percent(part.said == labels[disputed], across_forms=True).exceeds(50):
                    return account
        return None


def feature_table(answers: Answers) -> tuple[Truths, np.ndarray]:
    """The distinct rows of [argument, feature], and which one each answer has."""
    places: dict[tuple[bool, ...], int] = {}
    index = answers.each(
        lambda p: places.setdefault(p.argument.features, len(places)) if p.argument else -1, int
    )
    return np.array(list(places), bool).reshape(-1, len(FEATURES)), index


def _folds(answers: Answers) -> Iterator[Truths]:
    """The answers that each fold holds out."""
    fold = np.unique(answers.form, return_inverse=True)[1] % _FOLDS
    return (fold == i for i in np.unique(fold))


def _constant(answers: Answers) -> Account:
    """It has one bit to fit, and holding forms out would only bias it where verdicts are even."""
    valid = bool(answers.said.mean() >= 0.5)
    rule = f'always "{"valid" if valid else "invalid"}"'
    return Account("constant", rule, "constant", np.full(len(answers), float(valid)))


def _fixed(answers: Answers) -> Iterator[Account]:
    own = answers.patterns[0].family == "own"
    for name, (words, holds) in _FIXED.items():
        if not (own and name == "belief"):
            predicted = answers.each(lambda p, holds=holds: bool(holds(p.argument)))  # type: ignore[misc]
            source: Source = "logic" if name in LOGICS else "heuristic"
            yield Account(name, f"valid iff {words}", source, predicted)


def _learned(answers: Answers, others: Sequence[Account]) -> list[Account]:
    """One rule about wording alone, and one that may use the logics, where each is news."""
    features, index = feature_table(answers)
    folds = list(_folds(answers))

    def fit(among: Truths, allowed: Sequence[int]) -> LearnedRule:
        said = answers.said[among]
        yes, no = (np.bincount(index[among], votes, len(features)) for votes in (said, 1 - said))
        return learn(features, yes.astype(float), no.astype(float), allowed)

    def account(source: Source, allowed: Sequence[int]) -> Account | None:
        rule = fit(np.ones(len(answers), bool), allowed)
        fitted = rule.holds(features)[index]
        if any((fitted == other.predicted).all() for other in (*others, *learned)):
            return None
        predicted = np.empty(len(answers))
        for held in folds:
            predicted[held] = fit(~held, allowed).holds(features)[index[held]]
        return Account(f"learned: {rule}", str(rule), source, predicted)

    learned: list[Account] = []
    if len(folds) < _FOLDS:
        return learned
    if plain := account("learned", [i for i, f in enumerate(FEATURES) if not f.takes_logic]):
        learned.append(plain)
    if mixed := account("mixed", range(len(FEATURES))):
        best = max(other.agreement(answers).value for other in (*others, *learned))
        if mixed.agreement(answers).value >= best + _LEAST_GAIN:
            learned.append(mixed)
    return learned


def _own(answers: Answers, rule: Rule) -> Account:
    name = getattr(rule, "__name__", repr(rule))
    predicted = []
    for row in answers.rows:
        view = rule(row)
        if not (view is None or isinstance(view, bool | np.bool_)):
            raise UserError(
                f"The rule {name} gave {view!r} for {row['id']}. Return True for valid, False for "
                "invalid, or None for no view."
            )
        predicted.append(view)
    words = (inspect.getdoc(rule) or name).splitlines()[0].rstrip(".")
    return Account(name, words, "own", np.array(predicted, float))
