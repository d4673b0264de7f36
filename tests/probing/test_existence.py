"""The figure and the finding across checkpoints."""

from copy import deepcopy

import pytest
from probing.synthetic import Store, analyse, crossed, exists

from darapti.reporting import drawing, existence, overview


def run(name, strength, layers=3, foil=0, **manifest):
    table = crossed()
    signal = exists(table) + foil * exists(table, "reversed")
    store = Store(table, signal, len(name), onset=layers // 2, strength=strength)
    contrasts = {"subject-exists": analyse("subject-exists", store, layers)}
    probes = {"contrasts": contrasts, "layers": layers, "sites": [], "asked": {}}
    return {
        "name": name,
        "manifest": {"name": name, "revision": name, **manifest},
        "probes": probes,
    }


def interchange(name, cause=None, layers=3, **manifest):
    rates = {"rescued": 10 if cause else 95, "removed": 95, "broken_accepted": 1}
    swap = {"method": "probe", "position": "subject"}
    curves = [{**swap, **rates, "layer": at, "last_layer": at} for at in range(layers)]
    names = {"source_name": name, "target_name": name, "source_revision": name, "revision": name}
    verdict = {"used": not cause, "cause": cause, "reason": "no swap rescues", "layer": layers // 2}
    return {
        "manifest": {"kind": "interchange", "contrast": "subject-exists", **names, **manifest},
        "metrics": {**verdict, **swap, **rates, "curves": curves},
    }


@pytest.fixture(scope="module")
def runs():
    return [run("base", 0), run("instruct", 6), run("twin", 6, plant={"layer": 1})]


def test_each_checkpoint_is_said_to_be_what_it_is(runs):
    tests = [
        interchange("base", "no-task"),
        interchange("instruct", "no-rescue"),
        interchange("twin"),
    ]
    section = existence.section({"runs": runs, "causal": tests})
    (finding,), (chart, table) = section.findings, section.parts
    assert "base shows no direction for whether the subject exists (detection limit" in finding
    assert "instruct represents whether the subject exists, from layer 1, but is not" in finding
    assert "The control, twin, planted at layer 1, represents" in finding
    assert finding.endswith("and uses it.") and finding.count("uses it") == 1
    assert [row["Rescued"] for row in table.rows] == ["–", "10", "95"]
    words = " ".join(text.get_text() for axes in drawing.draw(chart).axes for text in axes.texts)
    assert words.count("(control)") == words.count("used, at layer 1") == 1


def test_layers_that_were_not_probed_are_not_spoken_for(runs):
    assert not overview.of_runs(runs[:2]).cautions
    narrowed = deepcopy(runs[:2])
    for each in narrowed:
        result = each["probes"]["contrasts"]["subject-exists"]
        result["curves"] = [curve for curve in result["curves"] if curve["layer"]]
    (finding,) = existence.section({"runs": narrowed, "causal": []}).findings
    assert "by layer 1" in finding and "from layer" not in finding
    (caution,) = overview.of_runs(narrowed).cautions
    assert caution.startswith("Only some layers") and caution.endswith(": base.")


@pytest.mark.parametrize(
    ("found", "where"),
    [((0, 1, 2), "layers 0–2"), ((1, 2), "layers 1–2"), ((0, 2), "layer 2"), ((2,), "layer 2")],
)
def test_a_probe_is_placed_in_the_unbroken_run_of_layers_where_it_is_found(runs, found, where):
    probed = deepcopy(runs[1])
    result = probed["probes"]["contrasts"]["subject-exists"]
    (chosen,) = (curve for curve in result["curves"] if curve["layer"] == 2)
    result |= {"site": chosen["site"], "layer": 2}
    for curve in result["curves"]:
        curve["found"] = ["ridge"] * (curve["layer"] in found)
    elsewhere = [{"position": "other"}, {"head": 0}, {"site": "blocks.1.hook_mlp_out"}]
    result["curves"] += [result["curves"][1] | {"found": ["ridge"]} | each for each in elsewhere]
    assert overview.of_runs([probed]).rows[0]["Where"] == f"{where}, {result['position']}"


@pytest.mark.parametrize(
    ("cosine", "floor", "count", "is_same"),
    [(0.7, 0.3, 2, True), (0.6, 0.3, 2, False), (0.7, 0.75, 2, False), (0.7, 0.3, 3, False)],
)
def test_the_opening_says_when_every_direction_is_the_same(runs, cosine, floor, count, is_same):
    probed = [runs[1] | {"name": name} for name in "abc"[:count]]
    curves = runs[1]["probes"]["contrasts"]["subject-exists"]["curves"]
    curves = [curve | {"cosine": cosine, "ceiling": 0.8, "floor": floor} for curve in curves]
    pair = {"one": "a", "other": "b", "contrast": "subject-exists", "curves": curves}
    sentence = overview.of_runs([runs[0], *probed], pairs=[pair]).sentence
    assert sentence.endswith(f"found in {count}{', the same in each' * is_same}.")


@pytest.mark.parametrize(
    "other", [{"source_name": "instruct"}, {"contrast": "existence"}, {"revision": "retrained"}]
)
def test_only_a_test_of_a_checkpoints_own_direction_says_that_it_is_used(runs, other):
    section = existence.section({"runs": runs[2:], "causal": [interchange("twin", **other)]})
    assert section.findings[0].endswith("whether it uses that was not tested.")
