import json
from collections import Counter
from statistics import mean

import pytest
import tiny

import darapti
from darapti.behaviour.kinds import kind_of
from darapti.logic.forms import FORMS
from darapti.stimuli.prompts import Prompt
from darapti.stimuli.syllogisms import Syllogism
from darapti.stimuli.triplets import Triplet, balanced_sample, read_triplets


def test_the_papers_forms_give_its_9600_items():
    items = darapti.items(forms="paper")
    assert items.id.nunique() == len(items) == 9600
    assert set(items.groupby(["language", "empty"]).size()) == {2400}
    assert items.traditional.all() and items.modern.mean() == 15 / 24


def test_the_bare_forms_are_the_controls_without_a_premise():
    bare, default = (darapti.items(triplets=1, forms=forms) for forms in ("bare", "controls"))
    assert bare.id.tolist() == default[default.existence.isna()].id.tolist()
    assert bare.form.nunique() == 47


def test_the_controls_are_86_items_of_a_triplet(cli):
    rows = [
        json.loads(line)
        for line in cli(
            "items", "--triplets", 1, "--languages", "en", "--forms", "controls"
        ).splitlines()
    ]
    kinds = Counter(kind_of(row["form"], row["existence"]) for row in rows)
    assert kinds == {
        "valid": 15, "contested": 9, "control": 20, "matched": 3, "right": 9, "wrong": 18,
        "decoy": 12,
    }  # fmt: skip


def test_each_english_prompt_is_the_argument_that_its_labels_say():
    items = darapti.items(languages="en", forms="AAI-3,AEO-4+minor,AOO-2,AAI-2+middle")
    for row in items.itertuples():
        found = darapti.check(row.prompt.partition("\n\n")[2])
        assert (found.form, found.traditional, found.modern) == (
            row.form,
            row.traditional,
            row.modern,
        )


@pytest.mark.parametrize("language", ["en", "zh"])
def test_no_term_repeats_and_the_halves_are_alike_in_length(language):
    triplets = [triplet for triplet in read_triplets() if triplet.language == language]
    assert len({term for triplet in triplets for term in triplet.terms.values()}) == 600
    for term in ("minor", "middle", "major"):
        real, empty = (mean(len(t.terms[term]) for t in triplets if t.empty == e) for e in (0, 1))
        assert real == pytest.approx(empty, rel=0.05)


def test_a_sample_is_balanced_and_starts_every_larger_one():
    small, large = (balanced_sample(read_triplets(), ["en", "zh"], count) for count in (4, 10))
    assert large[:8] == small
    assert set(Counter((t.language, t.empty) for t in small).values()) == {2}


def test_roles_end_where_their_words_do_and_braces_stay_text():
    item = Syllogism(Triplet("t", "zh", False, "{major}", "鸟", "{x}"), FORMS["EAO-3"], "middle")
    text = Prompt("prior-check").question(item, completion=True)
    assert text.string.startswith("你认为{x}、鸟、{major}是空集吗")
    assert text.string.endswith("存在鸟。\n结论：有些{major}不是{x}。\n答案：")
    endings = {
        "major-premise": "没有鸟是{x}。",
        "middle-term": "存在鸟",
        "minor-term": "有些{major}",
    }
    assert all(text.string[: text.ends[role]].endswith(end) for role, end in endings.items())


def test_a_users_template():
    item = Syllogism(tiny.triplet(1), FORMS["AAA-1"])
    text = Prompt(template='{premises}\nSo? {conclusion} Say {"answer": ...}\n').question(item)
    assert text.string == (
        "All 01 bees are 01 old cows.\nAll 01 ants are 01 bees.\n"
        'So? All 01 ants are 01 old cows. Say {"answer": ...}'
    )
    for template, cause in (("{premisses}", "premises"), ("Valid?", "needs {argument}")):
        with pytest.raises(darapti.UserError, match=cause):
            Prompt(template=template)
