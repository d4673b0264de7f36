import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest
import tiny

import darapti
from darapti.logic.notations import NOTATIONS
from darapti.logic.prover import prove_both
from darapti.stimuli.crossed import FOILS, Crossed, Scene
from darapti.stimuli.families import build_items
from darapti.stimuli.item import Item
from darapti.stimuli.languages import DATA
from darapti.stimuli.names import Name
from darapti.stimuli.options import ItemOptions
from darapti.stimuli.schemas import BY_CHAIN, SCHEMAS
from darapti.stimuli.triplets import Triplet

TERM = re.compile(r"t\d+")


def asked(forms, **options):
    return ItemOptions(forms=forms, **{"languages": "en", "triplets": 1} | options).build_items()


def whole_set(schema, layout):
    """On one-word terms, which put the most into an n-gram."""
    words = tuple(f"t{i}" for i in range(2 * (schema.chain + 2)))
    triplet, scene = Triplet("t", "en", False, "", "", ""), Scene(schema, "t", words, layout)
    return Crossed(triplet, scene, "real", 0, 0, 0).whole_set()


def interactions(items, features):
    """For each link, the features whose counts differ as the asserted term is of the predicate's
    copy or not. In signs, asserted x predicate is (asserted x subject) x (subject x predicate)."""
    found = defaultdict(Counter)
    for item in items:
        counts = found[item.link]
        (counts.update if item.asserted == item.predicate else counts.subtract)(features(item))
    return {link: {f: n for f, n in counts.items() if n} for link, counts in found.items()}


def wording(item):
    """Every word, every n-gram of up to 8, and every pair of sentences with its places."""
    sentences = [*item.premises, f"Conclusion: {item.conclusion}"]
    words = " ".join(sentences).split()
    grams = [" ".join(words[i : i + n]) for n in range(1, 9) for i in range(len(words) - n + 1)]
    pairs = combinations(enumerate(sentences), 2)
    return [*grams, *(f"{i} {j} {one} {other}" for (i, one), (j, other) in pairs)]


def term_blind(feature):
    """With the terms numbered as they come, so that only their repeats are left."""
    order = list(dict.fromkeys(TERM.findall(feature)))
    return TERM.sub(lambda term: f"t{order.index(term[0])}", feature)


def test_no_word_ngram_or_pair_of_sentences_predicts_the_import_effect():
    for schema in SCHEMAS.values():
        for layout in range(2 * (schema.chain + 1)):
            found = interactions(whole_set(schema, layout), wording)
            assert found["real"] == found["reversed"] == found["negated"] == found["other-term"]
            # What is left ties one asserted term to one predicate, which other terms undo.
            for features in found.values():
                blind = Counter()
                for feature, count in features.items():
                    blind[term_blind(feature)] += count
                assert not any(blind.values())


def test_modern_logic_has_the_effect_and_traditional_logic_has_none():
    for schema in SCHEMAS.values():
        found = interactions(whole_set(schema, 0), lambda i: [k for k, v in i.labels.items() if v])
        assert found == {"real": {"modern": 2}, **{foil: {} for foil in FOILS}}


def test_there_are_54_schemas_and_those_of_two_premises_are_the_nine_forms():
    assert [len(schemas) for schemas in BY_CHAIN.values()] == [4, 9, 16, 25]
    forms = set()
    for schema in BY_CHAIN[2]:
        item = whole_set(schema, 4)[0]
        judged = darapti.check(" ".join([*item.premises[:2], item.conclusion]))
        assert (judged.traditional, judged.modern) == (True, False)
        forms.add(judged.form)
    assert len(forms) == 9


def test_the_labels_are_what_the_design_says():
    items = asked("crossed:all")
    assert len({item.id for item in items}) == 54 * 48
    for item in items:
        traditional = None if item.link == "denial" else item.intact
        assert item.labels == {"traditional": traditional, "modern": item.intact and item.exists}


def test_the_labels_are_those_of_z3():
    # 37 shares no factor with 48, so every link and cell is met.
    for item in [*asked("crossed:all")[::37], *asked("one-premise")]:
        *premises, conclusion = (sentence.proposition.formula for sentence in item.argument)
        for logic, outcome in prove_both(premises, conclusion).items():
            assert item.labels[logic] in (None, outcome == "True"), item.id


def test_each_english_text_is_the_argument_that_its_labels_say():
    for item in asked("crossed,one-premise", triplets=2):
        judged = darapti.check("\n".join([*item.premises, item.conclusion]))
        assert judged.modern == item.labels["modern"], item.id


def test_the_one_premise_inferences_and_the_forms_of_a_valid_mood():
    bare = [item for item in asked("one-premise") if not item.existence]
    contested = [item.form for item in bare if item.labels["traditional"] > item.labels["modern"]]
    assert contested == ["AI-1", "EO-1", "AI-2", "EO-2"]
    assert sum(item.labels["modern"] for item in bare) == 6
    same_mood = asked("same-mood")
    assert len(same_mood) == 17 and not any(item.labels["traditional"] for item in same_mood)


def test_groups_share_no_term_and_nor_do_the_halves():
    items = asked("crossed:real:000", triplets=None)
    groups = defaultdict(set)
    for item in items:
        assert len(set(item.scene.words)) == 2 * (item.schema.chain + 2)
        for term in item.scene.words:
            groups[term].add(item.group)
    assert {len(users) for users in groups.values()} == {1}
    second_half = {
        t for triplet in ItemOptions(languages="en").sample[100:] for t in triplet.terms.values()
    }
    assert second_half.isdisjoint(term for item in items[:300] for term in item.scene.words)
    assert second_half.issuperset(term for item in items[300:] for term in item.scene.words)


def test_a_small_sample_has_many_groups_and_schemas_and_starts_a_larger_one():
    small, large = (asked("crossed:real:000", triplets=count) for count in (12, 18))
    assert large[: len(small)] == small
    assert len({item.group for item in small}) == 12
    assert len({item.schema for item in small}) == 36 and len({i.schema for i in large}) == 54
    assert {item.schema.chain for item in small[:6]} == {1, 2, 3, 4}


def test_both_subjects_are_as_empty_as_the_row_says():
    empty = {triplet.minor: triplet.empty for triplet in ItemOptions().all_triplets}
    for item in asked("crossed:real:000", triplets=None):
        assert {empty[term] for term in item.mentions["minor"]} == {item.triplet.empty}


def test_the_layouts_are_balanced_among_schemas_and_among_triplets():
    rotation = asked("crossed:real:000", triplets=18)
    for chain in BY_CHAIN:
        layouts = Counter(item.scene.layout for item in rotation if item.schema.chain == chain)
        counts = [layouts[layout] for layout in range(2 * (chain + 1))]
        assert max(counts) - min(counts) <= 1
    one_schema = asked("AAI-bf:real:000", triplets=12)
    assert len({(item.scene.layout, item.triplet.empty) for item in one_schema}) == 12


def test_languages_and_notations_keep_the_order_the_labels_and_the_spans():
    items = asked("crossed:100", languages="en,ja,zh")
    for item in items:
        assert item.argument == items[items.index(item) % 18].argument
        *_, assertion, conclusion = item.sentences()
        assert assertion.string[: assertion.ends["asserted"]].endswith(item.terms["U1"])
        assert conclusion.string[: conclusion.ends["subject"]].endswith(item.terms["S0"])
    cells = whole_set(SCHEMAS["AAI-bf"], 3)
    for notation in set(NOTATIONS) - {"TFLPLUS"}:
        written = {tuple(sentence.string for sentence in i.sentences(notation)) for i in cells}
        assert len(written) == 48
        conclusion = cells[0].sentences(notation)[-1]
        assert conclusion.string[: conclusion.ends["subject"]].lower().endswith("t0")


def test_the_cells_of_a_link_share_all_before_the_assertion():
    options = ItemOptions(forms="AAI-bf:real", triplets=1, languages="en", prompt="prior-check")
    texts = list(map(options.asking.question, options.build_items()))
    assert len({text.string[: text.string.index("There are")] for text in texts}) == 1
    assert set(texts[0].ends) == set(options.positions)


def test_forms_name_chains_schemas_links_and_cells():
    counts = {
        "crossed": 3 * 48,
        "crossed:all:chain1:chain2": 13 * 48,
        "crossed:chain4:real:denial": 3 * 16,
        "aai-BF:x1x": 24,
        "AAI-bf:real,AAI-bf:010": 13,
    }
    for forms, count in counts.items():
        assert len(asked(forms)) == count
    for forms, cause in (("crossed:reel", "'real'"), ("crosed", "or crossed"), ("AI-1+x", "term")):
        with pytest.raises(darapti.UserError, match=cause):
            asked(forms)


def test_ids_rows_and_the_identity_give_the_items_back():
    options = ItemOptions(forms="default,AI-f:real", triplets=2, languages="zh")
    items = options.build_items(readings=True)
    for item in items:
        row = item.to_row()
        assert Item.from_row(row) == options.item(item.id) == item
        bare = Name.read(item.id).row(empty=row["empty"])
        assert all(bare[key] == row[key] for key in ("id", "family", "form", "modern"))
    again = replace(options, forms=",".join(options.identity(completion=False)["forms"]))
    assert set(again.build_items(readings=True)) == set(items)
    assert options.item("Is this an id?") is None


@pytest.mark.parametrize(("count", "chains"), [(2, {1}), (3, {1, 2}), (5, {1, 2, 3, 4})])
def test_few_triplets_give_short_chains(count, chains):
    items = build_items(map(tiny.triplet, range(count)), "crossed")
    assert {item.schema.chain for item in items} == chains


def test_one_triplet_gives_no_crossed_items():
    terms = tiny.write_terms(Path("one.csv"), 1)
    assert {item.family for item in asked("default", terms=terms)} == {"syllogism", "one-premise"}
    with pytest.raises(darapti.UserError, match="add triplets"):
        asked("crossed", terms=terms)


def test_a_repeated_term_is_in_one_group_and_once_in_a_set():
    triplets = [replace(tiny.triplet(i), major=("Cows", "cows")[i % 2]) for i in range(24)]
    items = build_items(triplets, "crossed:real:000")
    assert len(items) == 72
    assert len({i.group for i in items if "cows" in map(str.lower, i.scene.words)}) == 1
    assert all(len({*map(str.lower, i.scene.words)}) == len(i.scene.words) for i in items)


def test_terms_that_a_notation_writes_alike_give_no_crossed_items(terms):
    with pytest.raises(darapti.UserError, match="writes some of their terms alike"):
        asked("crossed", terms=terms, notation="TFLPLUS")


def test_a_language_file_without_the_optional_lines(monkeypatch):
    english = (DATA / "languages/en.toml").read_text(encoding="utf-8")
    short = re.sub(r"(?m)^(N|M|lead_in|answer_words|names) = .*", "", english)
    triplets = '[triplets]\nr1 = ["a", "b", "c"]\nr2 = ["d", "e", "f"]'
    Path("xx.toml").write_text(f'names = ["x"]\n{short}{triplets}', encoding="utf-8")
    monkeypatch.setenv("DARAPTI_LANGUAGES", str(Path.cwd()))
    options = ItemOptions(languages="xx", forms="crossed", answers="ja,nein")
    items = options.build_items()
    assert {item.link for item in items} == {"real", "reversed", "negated", "other-term"}
    assert "(valid: ja, invalid: nein)" in options.asking.question(items[0]).string
    assert ItemOptions(languages="xx").asking.lead_in("xx") is None
