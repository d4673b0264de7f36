"""The committed results are also fixtures, nearly all of run format 1.

After a change to a measure, `python results/refresh.py` writes them again.
"""

import json
import re
import runpy
import shutil
from pathlib import Path

import pytest

import darapti

RESULTS = Path(__file__).parent.parent / "results"
FINDINGS, DETAILS = ((RESULTS / n).read_text("utf-8") for n in ("README.md", "details.md"))
RUNS = sorted(
    str(file.parent.relative_to(RESULTS))
    for file in RESULTS.rglob("manifest.json")
    if json.loads(file.read_text(encoding="utf-8"))["kind"] != "terms"
)


def leaves(value, path=()):
    """Every number, word and null, however deep in lists and mappings."""
    if not isinstance(value, dict | list):
        return {path: value}
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, entry in entries for at, leaf in leaves(entry, (*path, key)).items()}


@pytest.mark.parametrize("name", RUNS)
def test_a_committed_run_opens_and_its_rows_give_its_metrics(name):
    run = darapti.load(RESULTS / name)
    is_answered = not re.match(r"existence/[^/]*-(read|modes)", name)
    assert run.finding and bool(len(run.rows)) == is_answered
    file = "comparison.json" if run.manifest["kind"] == "comparison" else "metrics.json"
    saved = leaves(json.loads((RESULTS / name / file).read_text(encoding="utf-8")))
    measured = saved if is_answered or file == "comparison.json" else leaves(run.contrasts)
    assert sum(isinstance(leaf, float) for leaf in measured.values()) >= 10
    assert leaves(run.metrics) == pytest.approx(saved)


@pytest.mark.parametrize("name", [n for n in RUNS if (RESULTS / n / "probes.json").exists()])
def test_a_committed_run_keeps_its_chosen_directions(name):
    contrasts = darapti.load(RESULTS / name).contrasts
    for contrast, result in contrasts.items():
        if "site" in result:
            direction = darapti.load_direction(RESULTS / name, contrast)
            assert direction.site == result["site"] and direction.vector.norm() > 0


@pytest.mark.parametrize("name", ["smollm3-3b", "smollm3-3b-instruct", "granite-2b"])
def test_the_pages_give_each_search_as_its_run_does(name):
    run = darapti.load(RESULTS / f"existence/{name}-read")
    own = run.contrasts["subject-exists"]
    first, last = re.findall(r"\d+", run.overview.rows[0]["Where"])
    assert own["found"] and f"**Yes**, in layers {first} to {last} of" in FINDINGS
    auroc = "{:.2f} [{:.2f}, {:.2f}]".format(own["auroc"], *own["interval"])
    share = max(own["foil_shares"].values())
    assert f"| {own['layer']} | {auroc} | {share:.2f} | {own['size']:.2g} |" in DETAILS


def test_the_pages_compare_the_two_modes_as_their_runs_do():
    run = darapti.load(RESULTS / "existence/smollm3-3b-modes")
    assert run.overview.sentence.endswith("is found in 2, the same in each.")
    compared = run.metrics["directions"]
    at = compared["pairs"][0]["curves"][16]
    assert "cosine is {cosine:.2f} ({floor:.2f}, {ceiling:.2f})".format(**at) in DETAILS
    assert f"cosine is {at['cosine']:.2f}" in FINDINGS
    across = [t["auroc"] for t in compared["transfer"] if t["source"] != t["target"]]
    assert "transfer at {:.2f} and {:.2f}".format(*across) in DETAILS


@pytest.mark.parametrize("family", ["smollm3-3b", "smollm3-3b-instruct", "granite-2b"])
def test_the_details_give_each_confirmation_as_its_runs_do(family):
    compared = darapti.load(RESULTS / f"existence/{family}-read-confirm/comparison").metrics
    search, *others = compared["runs"]
    pairs, transfers = (compared["directions"][key] for key in ("pairs", "transfer"))
    first = search["probes"]["contrasts"]["subject-exists"]
    for run in others:
        own, names = run["probes"]["contrasts"]["subject-exists"], (search["name"], run["name"])
        ((at,),) = (pair["curves"] for pair in pairs if (pair["one"], pair["other"]) == names)
        (transfer,) = (t["auroc"] for t in transfers if (t["source"], t["target"]) == names)
        assert own["found"] == (not run["path"].endswith("zh")) and own["layer"] == first["layer"]
        cells = [
            "**Yes**" if own["found"] else "No",
            "{:.2f} [{:.2f}, {:.2f}]".format(own["auroc"], *own["interval"]),
            f"{max(own['foil_shares'].values()):.2f} ({max(own['foil_bounds'].values()):.2f})",
            f"{own['size']:.2g}",
            "{cosine:.2f} ({floor:.2f}, {ceiling:.2f})".format(**at),
            f"{transfer:.2f}",
        ]
        assert " | ".join(cells) in DETAILS


def test_the_pages_give_each_run_that_answered_as_it_does():
    runs = [name for name in RUNS if re.fullmatch(r"existence/.*-(instruct|base)", name)]
    for run in (darapti.load(RESULTS / name) for name in runs):
        overall, limit = run.metrics["overall"], run.contrasts["subject-exists"]["detection_limit"]
        effect = map(round, (overall["import_effect"], *overall["intervals"]["import_effect"]))
        cell = "| {} [{}, {}]".format(*effect)
        row = f"{cell} | None found; limit {limit} |"
        assert row in (FINDINGS if "SmolLM2" in run.path.name else DETAILS)
        if "plain" in run.path.name:  # The findings have SmolLM3's probe from its larger sample.
            assert (f"{cell} † |" if "smollm3" in run.path.name else row) in FINDINGS
    assert len(runs) == 6


def test_the_methods_tell_what_was_read_from_what_was_generated():
    for name in ("existence/granite-2b-read", "existence/smollm3-3b-read-confirm/comparison"):
        said = darapti.load(RESULTS / name).methods
        assert "read in float32" in said and "gave no reply" in said
        assert "bfloat16" not in said and "The verdict was" not in said
    said = darapti.load(RESULTS / "existence/smollm3-3b-plain-instruct").methods
    assert "The verdict was" in said and "float32, on cpu" in said and "no reply" not in said


@pytest.mark.parametrize(("file", "named"), [("manifest.json", False), ("probes.json", True)])
def test_runs_that_were_only_read_are_named_by_the_dtype_of_their_activations(file, named):
    kept = RESULTS / "existence/smollm3-3b-read-confirm/fresh"
    changed = shutil.copytree(kept, Path("other")) / file
    changed.write_text(json.dumps(json.loads(changed.read_text()) | {"dtype": "float16"}))
    runs = darapti.compare(kept, "other").metrics["runs"]
    assert ["dtype" in run["name"] for run in runs] == [named] * 2


def test_wordings_of_the_crossed_items_are_compared_by_their_import_effects():
    finding = darapti.load(RESULTS / "existence/granite-2b-shifts").finding
    assert any(text.endswith("has Import effect -8.3 to 4.2.") for text in finding)


def test_a_small_share_that_fails_is_given_with_its_bound():
    said = darapti.load(RESULTS / "existence/smollm3-3b-read-confirm/zh").finding[0]
    assert "has 0.39 (95% bound 0.51)" in said
    said = darapti.load(RESULTS / "existence/granite-2b-told-instruct").finding[0]
    assert "the mention foil has 0.64." in said


def test_a_patching_run_says_when_its_gaps_go_against_import():
    run = darapti.load(RESULTS / "thinking/in-prompt-patch")
    clean = run.rows.query("stage == 'clean' and direction == 'source into target'")
    lower = (clean.giver < clean.margin - 0.5).sum()
    assert lower and f"In {lower} pairs the needed premise gets the lower" in run.finding[0]


def test_a_run_that_probed_heads_can_be_kept(hybrid, few_items):
    run = darapti.probe(hybrid, sites="heads", contrasts="paper", languages="en", out="run")
    runpy.run_path(RESULTS / "keep.py")["main"](run.path, Path("kept"))
    kept, whole = (darapti.load_direction(folder, "paper") for folder in ("kept", run))
    assert run.contrasts["paper"]["head"] is not None and kept.vector.equal(whole.vector)


def test_the_results_stay_small():
    tracked = ("*.json", "*.gz", "*.png", "*.safetensors")
    assert sum(file.stat().st_size for glob in tracked for file in RESULTS.rglob(glob)) < 30e6
