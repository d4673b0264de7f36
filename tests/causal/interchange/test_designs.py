"""What each trial asks of a swap, and that the test is held out."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from darapti.causal.interchange.candidates import aligned
from darapti.causal.interchange.crossed import crossed_design, deal
from darapti.causal.interchange.labelled import Example, labelled_design
from darapti.causal.interchange.trials import items_of
from darapti.errors import UserError
from darapti.stimuli.crossed import FOILS
from darapti.stimuli.options import ItemOptions
from darapti.stimuli.schemas import SCHEMAS

OPTIONS = ItemOptions(languages="en")


def words(items):
    return {word for item in items for word in item.scene.words}


def test_a_swap_must_do_what_the_prover_says_of_the_swapped_variable():
    design = crossed_design(deal(OPTIONS, 20))
    for trial in (trial for split in design.shards for trial in design.trials(split)):
        base, other = trial.base, trial.counterpart
        assert trial.base_valid == base.labels["modern"]
        for source in (trial.source, trial.early_source):
            assert source.labels["modern"] is False and not source.labels["traditional"]
            assert trial.valid_after == (base.intact and source.exists)
            assert (source.exists == base.exists) == (trial.kind == "sham")
            assert not words([base]) & words([source])
        assert trial.early_source.subject == base.subject
        assert (other.conclusion, other.exists) == (base.conclusion, not base.exists)
    rescues = [trial for trial in design.trials("test") if trial.kind == "rescue"]
    assert {trial.base.link for trial in rescues} == {"real", *FOILS}
    assert {trial.base.subject == trial.source.subject for trial in rescues} == {True, False}


@pytest.mark.parametrize("probed", [0, 27, 42])
@pytest.mark.parametrize("few_terms", [False, True])
def test_the_test_shares_no_schema_and_no_term(probed, few_terms, terms):
    options = ItemOptions(terms=terms) if few_terms else OPTIONS
    schemas = list(SCHEMAS)[:probed]
    groups = {options.draws[triplet].group for triplet in options.sample[:4]}
    design = crossed_design(deal(options, 20, schemas, lambda d: d.group in groups))
    test = items_of(design.trials("test"))
    others = items_of(design.trials("train") + design.trials("validation"))
    tested = {item.schema.name for item in test}
    assert len(tested) == 10
    assert not tested & {*schemas, *(item.schema.name for item in others)}
    assert not words(test) & words(others)
    assert not groups & {item.group for item in test}


def test_chains_are_no_longer_than_those_that_were_probed():
    short = [name for name, schema in SCHEMAS.items() if schema.chain <= 2]
    dealt = deal(OPTIONS, 20, short[:10])
    assert {own.first.schema.name for own in dealt["test"]} == set(short[10:])
    assert max(own.first.schema.chain for split in dealt.values() for own in split) == 2


def test_with_no_terms_to_spare_it_is_refused():
    with pytest.raises(UserError, match="more triplets"):
        deal(OPTIONS, 20, seen_terms=lambda _: True)


def test_runs_of_tokens_are_aligned_by_role():
    base = SimpleNamespace(positions={"subject": 10, "predicate": 14, "answer": 16})
    source = SimpleNamespace(positions={"subject": 20, "predicate": 22, "answer": 24})
    assert aligned("predicate", base, source) == ((14, 22),)
    assert dict(aligned("subject-onward", base, source)) == {
        10: 20, 11: 21, 12: 21, 13: 21, 14: 22, 15: 23, 16: 24,
    }  # fmt: skip
    assert aligned("last-premise", base, source) == ()


def labelled(value):
    options = replace(OPTIONS, forms="crossed:real:denial", triplets=8)
    items = options.build_items()
    fresh = {item.group for item in items[-96:]}
    examples = [Example(item, value(item), item.labels["modern"]) for item in items]
    return labelled_design("own", examples, lambda item: item.group not in fresh), fresh


def test_labels_alone_give_the_trials_that_logic_does():
    design, fresh = labelled(lambda item: item.exists)
    trials = design.trials("test")
    assert {trial.kind for trial in trials} == {"rescue", "removal", "leak", "sham"}
    for trial in trials:
        assert trial.valid_after == (trial.base.intact and trial.source.exists)
        assert not trial.source_valid
        assert {trial.base.group, trial.source.group} == fresh


def test_a_contrast_that_is_validity_has_only_valid_sources():
    design, _ = labelled(lambda item: item.labels["modern"])
    assert {t.source_valid for t in design.trials("test") if t.kind == "rescue"} == {True}


def test_a_contrast_that_changes_no_label_is_refused():
    with pytest.raises(UserError, match="changing a label"):
        labelled(lambda item: item.schema.chain > 9 or item.group < "m")
