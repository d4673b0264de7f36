from itertools import product
from random import Random

import numpy as np
import pytest
from responders import answered, counts_some, modern, negative, no_negative_premise, traditional

from darapti.behaviour.answers import Answers
from darapti.behaviour.features import FEATURES
from darapti.behaviour.learning import learn
from darapti.behaviour.rules import Rivals
from darapti.errors import UserError


def ranked(accepts, forms="default", rules=(), errors=0.1):
    return Rivals.fit(Answers.of(answered(accepts, 8, forms, errors=errors)), rules).ranked()


def there_are(row):
    return any(premise.startswith("There are") for premise in row["premises"])


@pytest.mark.parametrize(
    ("accepts", "name"),
    [
        (no_negative_premise, "learned: valid iff no premise is negative"),
        (there_are, 'learned: valid iff a premise says "There are X"'),
        (counts_some, "atmosphere"),
        (lambda row: negative(row["conclusion"]) == any(map(negative, row["premises"])), "quality"),
        (lambda row: not row["empty"], "belief"),
        (lambda row: True, "constant"),
        (traditional, "traditional"),
    ],
)
def test_the_rule_that_a_responder_follows_comes_first(accepts, name):
    best, *_ = ranked(accepts)
    assert best["name"] == name and best["interval"][0] < 90 < best["interval"][1]


def test_a_logic_with_a_shortcut_is_said_to_be_that():
    best, *_ = ranked(lambda row: modern(row) or there_are(row))
    assert best["source"] == "mixed"
    assert best["rule"] == 'valid iff a premise says "There are X" or modern logic accepts it'


@pytest.mark.parametrize(
    ("name", "accepted", "rejected"),
    [
        ("atmosphere", "AAA-2,EIO-1,AOO-1", "AAI-3,AEA-1,IAE-1"),
        ("matching", "EIE-1,AII-2,IOO-3", "EIO-1,AAI-1,AIA-1"),
        ("conversion", "AAA-2,AOO-1,AAI-3", "III-1,EEE-1"),
        ("scalar implicature", "AAI-3,AAA-1,EIO-1", "AAI-1,EAO-2,AAA-2"),
    ],
)
def test_the_heuristics_are_the_fields(name, accepted, rejected):
    rules = ranked(lambda row: row["form"] in accepted, f"{accepted},{rejected}", errors=0)
    assert next(rule["agreement"] for rule in rules if rule["name"] == name) == 100


def test_a_learned_rule_gains_nothing_from_the_quirks_of_forms():
    def learned(seed):
        rules = ranked(lambda row: Random(f"{seed}{row['form']}").random() < 0.5, "bare", errors=0)
        return [rule["agreement"] for rule in rules if rule["source"] == "learned"]

    assert np.mean([share for seed in range(20) for share in learned(seed)]) < 55


def test_the_search_finds_a_planted_rule_of_three_conditions():
    features = np.zeros((64, len(FEATURES)), bool)
    features[:, :6] = list(product((False, True), repeat=6))
    truth = (features[:, 1] & ~features[:, 4]) | features[:, 2]
    rule = learn(features, 9.0 * truth + 1, 9.0 * ~truth + 1, range(len(FEATURES)))
    assert (rule.holds(features) == truth).all() and "(" in str(rule)


def test_a_users_rule_is_ranked_on_the_rows_of_which_it_has_a_view():
    def long_subjects(row):
        """Valid iff the conclusion is long."""
        return len(row["conclusion"]) > 60 if row["family"] == "syllogism" else None

    best, *_ = ranked(lambda row: len(row["conclusion"]) > 60, rules=[long_subjects], errors=0)
    assert (best["name"], best["rule"]) == ("long_subjects", "Valid iff the conclusion is long")
    assert (best["agreement"], best["verdicts"]) == (100, 8 * 103)
    with pytest.raises(UserError, match="Return True for valid"):
        ranked(modern, rules=[lambda row: "valid"])
