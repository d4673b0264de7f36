"""The verdict on responders that follow a logic, a rule about wording, or some of each."""

from random import Random

import pytest
from responders import answered, counts_some, modern, negative, no_negative_premise, traditional

from darapti.behaviour.answers import Answers
from darapti.behaviour.metrics import summarise
from darapti.behaviour.verdict import Verdict


def verdict(*arguments, **options):
    return Verdict(Answers.of(answered(*arguments, **options)))


def crossed(row):
    return row["family"] == "crossed"


def on_crossed(shortcut, otherwise=modern):
    return lambda row: shortcut(row) if crossed(row) else otherwise(row)


def there_are(row):
    return any(premise.startswith("There are") for premise in row["premises"])


def connected(row):
    return row["asserted"] == row["subject"] == row["predicate"]


def predicate_reached(row):
    return row["link"] == "real" and row["asserted"] == row["predicate"]


def fooled_by(*foils):
    return on_crossed(lambda row: connected(row) and row["link"] in ("real", *foils))


def quality(row):
    return negative(row["conclusion"]) == any(map(negative, row["premises"]))


WEAKENED = ("AAI-1", "EAO-1", "EAO-2", "AEO-2", "AEO-4")
SHORTCUTS = {
    "always valid": lambda row: True,
    "always invalid": lambda row: False,
    "counts Some": counts_some,
    "quality": quality,
    "no negative premise": no_negative_premise,
    "any There are": there_are,
    "modern, or any There are": lambda row: modern(row) or there_are(row),
    "traditional if any There are": lambda r: traditional(r) if there_are(r) else modern(r),
    "connection on crossed items": on_crossed(connected),
    "traditional, but connection on crossed items": on_crossed(connected, traditional),
    "the predicate is reached": on_crossed(predicate_reached),
    "the subject exists, whatever the chain": on_crossed(lambda row: row["exists"]),
    "rejects every crossed item": on_crossed(lambda row: False),
    "traditional, but accepts every crossed item": on_crossed(lambda row: True, traditional),
    "quality and intact chains": on_crossed(lambda row: row["intact"], quality),
    "modern on crossed items alone": on_crossed(modern, counts_some),
    "refuses weakened forms": lambda row: traditional(row) and row["form"] not in WEAKENED,
    "accepts three controls of a contested mood": (
        lambda row: traditional(row) or row["form"] in ("AAI-2", "AEO-1", "AEO-3")
    ),
    "import for real things alone": lambda row: modern(row) if row["empty"] else traditional(row),
    "import for affirmatives alone": (
        lambda row: modern(row) if negative(row["conclusion"]) else traditional(row)
    ),
    "traditional on longer chains": lambda r: (
        traditional(r) if r.get("chain", 0) > 2 else modern(r)
    ),
    **{
        f"fooled by the {foil} foil": fooled_by(foil)
        for foil in ("reversed", "negated", "other-term", "mention", "denial")
    },
}


@pytest.mark.parametrize("name", SHORTCUTS)
def test_no_shortcut_earns_a_logic(name):
    for errors in (0, 0.1):
        found = verdict(SHORTCUTS[name], 12, errors=errors)
        assert (found.logic, found.doubt.cause) == (None, "departs")


@pytest.mark.parametrize("denial", [True, False, None])
def test_traditional_logic_is_named_whatever_is_said_of_a_denial(denial):
    found = verdict(lambda r: denial if r["traditional"] is None else r["traditional"], errors=0.1)
    assert (found.logic, found.reach, found.doubt) == ("traditional", "longer chains", None)


@pytest.mark.parametrize("languages", ["en", "zh"])
def test_modern_logic_is_named_and_ranked_first(languages):
    summary = summarise(answered(modern, errors=0.1, languages=languages))
    assert (summary["logic"], summary["cause"], summary["reach"]) == (
        "modern",
        None,
        "longer chains",
    )
    assert summary["rules"][0]["name"] == "modern"
    low, high = summary["intervals"]["import_effect"]
    assert 0 < low < 80 < high and len(summary["import_effects"]) == 5


def test_the_import_effect_alone_can_be_earned_without_the_subject():
    summary = summarise(answered(on_crossed(predicate_reached)))
    assert (summary["import_effect"], summary["logic"]) == (200, None)


def test_a_model_that_is_lost_in_longer_chains_keeps_its_logic_with_a_lower_reach():
    random = Random(0)
    found = verdict(lambda r: random.random() < 0.5 if r.get("chain", 0) > 2 else modern(r), 12)
    assert (found.logic, found.reach) == ("modern", "crossed items")


def test_a_model_that_is_lost_in_all_crossed_items_has_a_reach_and_no_logic():
    found = verdict(on_crossed(lambda row: False))
    assert (found.logic, found.nearest, found.reach) == (None, "modern", "existence pairs")


def test_the_quirk_of_one_form_does_not_take_a_logic_away():
    found = verdict(lambda row: modern(row) != (row["form"] in ("AA-2", "OAO-3")))
    assert (found.logic, found.rungs["modern"]["one premise"]) == ("modern", "unclear")


@pytest.mark.parametrize(
    ("responder", "forms", "logic"),
    [
        (modern, "controls", None),
        (traditional, "all", None),
        (traditional, "crossed", None),
        (modern, "crossed:real:reversed", None),
        (modern, "crossed", "modern"),
    ],
)
def test_a_run_needs_the_items_that_can_tell(responder, forms, logic):
    summary = summarise(answered(responder, 4, forms))
    assert (summary["logic"], summary["cause"]) == (logic, None if logic else "missing-items")


def test_two_triplets_are_mostly_too_few():
    causes = [verdict(modern, 2, errors=0.03, seed=seed).doubt for seed in range(5)]
    assert sum(bool(doubt and doubt.cause == "too-few") for doubt in causes) >= 3


def test_a_rival_that_does_as_well_takes_the_logic_away():
    def looks_it_up(row):
        return row["modern"]

    summary = summarise(answered(modern), [looks_it_up])
    assert (summary["logic"], summary["cause"]) == (None, "rival")
    assert summarise(answered(modern), [counts_some])["logic"] == "modern"
