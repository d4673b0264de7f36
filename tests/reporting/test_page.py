"""How a page opens, and what a paper takes from it."""

import html
import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from api.mock_server import completion, serving
from responders import answered, modern, no_negative_premise, traditional

import darapti
from darapti.behaviour.metrics import measure
from darapti.reporting import (
    disagreements,
    drawing,
    examples,
    latex,
    overview,
    page,
    patching,
    verdicts,
)
from darapti.reporting.sections import Chart, Section, Table
from darapti.rows import plain
from darapti.runs.folder import Folder

HOSTILE = r"50% of a_b & {c} #1 ~^ $x$ \input{/etc/passwd} <|> [2] ∀x"
CHART = Chart("main", "", lambda: drawing.blank(1, 1))


@cache
def measured(accepts):
    return plain(measure(answered(accepts, 4)))


def run(name, accepts=modern, found=None, overall=None, **manifest):
    metrics = measured(accepts)
    place = {"layer": 3, "position": "subject", "curves": []}
    result = {"found": found, "status": "found" if found else "none found", **place}
    return {
        "name": name,
        "manifest": {"name": name, "revision": name, **manifest},
        "metrics": metrics | {"overall": metrics["overall"] | (overall or {})},
        "probes": None if found is None else {"contrasts": {"subject-exists": result}, "asked": {}},
    }


def swap(name, cause=None):
    names = dict.fromkeys(("source_name", "target_name", "source_revision", "revision"), name)
    return {
        "manifest": {"kind": "interchange", "contrast": "subject-exists", **names},
        "metrics": {"used": not cause, "cause": cause, "layer": 5, "position": "subject"},
    }


def written(runs, causal=()):
    """What a reader sees before the main figure, and before the first fold."""
    opening = overview.of_runs(runs, causal)
    page.Page("study", opening, [Section("More", ["Detail."], [CHART])], {}).write(Path("run"))
    visible = Path("run/report.html").read_text().partition("</style>")[2].partition("<details")[0]
    return opening, visible.partition("<img")[0], visible


def words(markup):
    return html.unescape(re.sub("<[^>]+>", " ", re.sub("</?code>", "", markup))).split()


@pytest.mark.parametrize("count", [1, 12])
def test_at_most_150_words_come_before_the_figure(count):
    logics = (modern, traditional)
    _, before, _ = written([run(f"m{i}", logics[i % 2]) for i in range(count)])
    assert before.count("<tr>") == 1 + count and len(words(before)) <= 150
    assert "existential import" in " ".join(words(before))


@pytest.mark.parametrize("count", [1, 12, 100])
def test_only_the_table_grows_and_no_caution_is_folded(count):
    bad = {"skipped_thinking": 500, "unsaid": 500, "forced": 500}
    runs = [run(f"m{i}", found=True, overall=bad, edits=["x"]) for i in range(count)]
    runs += [run("mute", found=False, overall={"cause": "labels", "logic": None})]
    runs += [run("twin", found=True, plant={"layer": 3}), run("m0", traditional, prompt="cot")]
    opening, before, visible = written(runs, [swap("twin"), swap("m0", "no-rescue")])
    assert len(words(re.sub("(?s)<tbody>.*</tbody>", "", before))) <= 150
    assert visible.count('class="caution"') == len(opening.cautions) == 7
    assert "Planted control" in before and "under half of the probability" in before


def test_the_table_and_the_sentence_say_what_each_checkpoint_is():
    runs = [
        run("a", modern, True),
        run("b", traditional, True),
        run("c", no_negative_premise, False),
    ]
    opening = overview.of_runs(runs, [swap("a"), swap("b", "ignored")])
    assert [list(row.values()) for row in opening.rows] == [
        ["a", "yes", "modern logic", "yes", "yes", "layer 5, subject"],
        ["b", "yes", "traditional logic", "yes", "no: verdicts ignore it", "layer 3, subject"],
        ["c", "not shown", "valid iff no premise is negative (100%)", "none found", "–", "–"],
    ]
    assert opening.sentence.endswith("is found in 2, and shown to be used in 1.")
    assert not opening.cautions
    assert overview.of_runs(runs, [swap("c", "no-task")]).sentence.endswith("is found in 2.")
    assert "yet its verdicts follow a swap" in overview.of_runs(runs[2:], [swap("c")]).sentence


@pytest.mark.parametrize(
    "setting",
    [
        {"system": "A class may be empty."},
        {"notation": "FOL"},
        {"examples": "3fa9"},
        {"template_options": {"reasoning_effort": "low"}},
        {"answers": ["yes", "no"]},
        {"items": "77c0"},
        {"languages": ["zh"]},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_a_swap_counts_only_for_the_run_that_was_asked_alike(setting):
    usual = {"languages": ["en"]}
    runs = [run("m", found=True, **usual), run("m", found=True, **usual | setting)]
    for asked, used in ((usual, ["yes", "–"]), (usual | setting, ["–", "yes"])):
        test = swap("m")
        test["manifest"] |= asked
        assert [row["Used"] for row in overview.of_runs(runs, [test]).rows] == used


@pytest.mark.parametrize(
    ("found", "causal", "ending"),
    [
        (True, [swap("twin")], "in the planted control it is found and used."),
        (True, [swap("twin", "no-rescue")], "in the planted control it is found."),
        (False, [], "the probe missed a planted control."),
    ],
)
def test_a_control_is_not_counted_among_the_models(found, causal, ending):
    runs = [run("a", traditional, False), run("twin", modern, found, plant={"layer": 3})]
    sentence = overview.of_runs(runs, causal).sentence
    assert sentence.startswith("a follows traditional") and sentence.endswith(ending)


@pytest.mark.parametrize(
    ("forms", "accepts", "cell"),
    [
        ("crossed:default", modern, "yes"),
        ("crossed:default", no_negative_premise, "not shown"),
        ("paper", modern, "cannot tell"),
    ],
)
def test_a_run_with_no_controls_does_the_task_by_its_crossed_items(forms, accepts, cell):
    assert verdicts.task_cell(plain(measure(answered(accepts, 8, forms)))["overall"]) == cell


@pytest.mark.parametrize(("limit", "cautions"), [(0.02, 0), (0.05, 1)])
def test_a_search_too_weak_for_what_another_found_is_no_difference(limit, cautions):
    runs = [run("a", found=True), run("b", found=False)]
    for each, own in zip(runs, ({"size": 0.03}, {"detection_limit": limit}), strict=True):
        each["probes"]["contrasts"]["subject-exists"] |= own
    said = overview.of_runs(runs).cautions
    assert len(said) == cautions and all("could have been missed in b" in text for text in said)


@pytest.mark.parametrize(("own", "found"), [(True, True), (True, False), (False, True)])
def test_a_direction_for_a_users_column_may_be_for_what_goes_with_it(own, found):
    probed = run("m", found=found)
    probed["probes"]["contrasts"]["subject-exists"]["own"] = own
    said = " ".join(overview.of_runs([probed]).cautions)
    assert ("anything that goes with" in said) == (own and found)


def test_a_run_that_was_only_read_is_not_counted_as_failing_the_task():
    runs = [run(name, no_negative_premise, False) for name in "abc"]
    assert "none is shown to do the task" in overview.of_runs(runs).sentence
    runs[0]["metrics"] = None
    assert "none of the 2 that answered is shown" in overview.of_runs(runs).sentence


def test_runs_of_one_model_that_disagree_say_what_differs():
    first, agreeing = run("m", prompt="baseline", seed=0), run("m", prompt="cot", seed=0)
    other = run("m", traditional, prompt="cot", seed=0)
    assert overview.of_runs([first, other]).cautions == [
        "Runs of m disagree; they differ in prompt."
    ]
    (table,) = disagreements.section([first, other], []).parts
    assert [row["Value"] for row in table.rows] == ["baseline", "cot"]
    assert not overview.of_runs([first, agreeing]).cautions
    assert not overview.of_runs([first, run("n", traditional)]).cautions


def test_there_is_an_example_of_each_kind_with_the_logics_labels():
    rows = {row["Kind"]: row for row in examples.items(answered(modern, 4)).rows}
    contested = rows["Contested: needs existential import"]
    assert (contested["Traditional"], contested["Modern"]) == ("valid", "invalid")
    assert "There may be" in rows["Foil: the term is only mentioned"]["Example"] and len(rows) == 18


def test_the_heads_that_patching_finds_are_named_on_a_whole_axis():
    def cell(layer, head, effect):
        place = {"layer": layer, "kind": "z", "head": head, "column": "answer"}
        figures = {"effect": effect, "raw": effect, "interval": None, "pairs": 4}
        return {"direction": "source into target", "cell": f"{layer}|z|{head}", **place, **figures}

    patched = [cell(2, 7, 0.6), cell(4, 1, 0.2), cell(3, 1, 0.01)]
    metrics = {"cells": patched, "top": [c["cell"] for c in patched], "rise": None}
    assert patching.place({"source": None}, metrics) == "heads L2H7 and L4H1"
    assert patching.place({"source": None}, metrics | {"top": ["3|z|1"]}) is None
    tried = [cell(layer, head, 0) for layer in range(6) for head in range(9)]
    axes = patching.patch_charts.maps(patched, tried).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == list("012345678")
    assert axes.get_ylabel() == "head" and axes.get_xlim() == (-0.5, 5.5)


def test_a_paper_gets_vector_figures_that_go_with_their_data(cli, refusal, monkeypatch):
    rows = answered(modern, 2, "AAA-1,AAI-3")
    Path("r.jsonl").write_text("\n".join(json.dumps(r | {"reply": r["verdict"]}) for r in rows))
    monkeypatch.setattr(page, "png", lambda chart: b"png")
    darapti.score("r.jsonl", out="run")
    assert not Path("run/paper").exists() and "--width" in refusal("report", "run", "--width", 0)
    cli("report", "run", "--width", 7)
    darapti.report("run")
    pdf = Path("run/paper/figures/forms.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 504 " in pdf and b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert "4 answers, on 2 triplets" in Path("run/paper/methods.tex").read_text()
    Folder(Path("run")).begin()
    assert not list(Path("run/paper").rglob("*.*"))


WIDE = Table(
    "wide", HOSTILE, [{f"Column {i}": f"{j}1.5 [10.2, 99.9]" for i in range(12)} for j in range(3)]
)
LONG = Table("long", "Long.", [{"Id": "W" * 70 + str(i), "Text": HOSTILE * 3} for i in range(30)])


def test_latex_holds_every_cell_and_no_command_of_the_users():
    source = latex.table("wide", WIDE)
    assert source.count(r"\toprule") > 1 and all(f"Column {i}" in source for i in range(12))
    assert r"\input" not in source and r"50\% of a\_b \&" in source and "XeLaTeX" not in source
    assert "XeLaTeX" in latex.table("zh", replace(WIDE, caption="有效"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_tables_compile_and_fit_an_article():
    body = "".join(latex.table(table.name, table) for table in (WIDE, LONG))
    document = rf"\documentclass{{article}}{latex.PACKAGES}\begin{{document}}{body}\end{{document}}"
    Path("a.tex").write_text(document, encoding="utf-8")
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "a.tex"], text=True)
    assert "Overfull" not in log and "too large" not in log


def test_chinese_is_outlined_where_its_font_cannot_be_embedded(monkeypatch):
    def titled():
        figure, (axes,) = drawing.panels(1)
        axes.set(title="有效", xlabel="valid")
        return figure

    for font, outlined in (("Noto Sans CJK SC", True), ("Microsoft YaHei", False)):
        monkeypatch.setattr(drawing, "_style", lambda font=font: {"font.family": [font]})
        (axes,) = drawing.draw(Chart("zh", "", titled), 3.25).axes
        assert bool(axes.title.get_path_effects()) == outlined
        assert not axes.xaxis.label.get_path_effects()


def test_a_run_keeps_its_command_and_files_and_no_secret(cli, terms, monkeypatch):
    monkeypatch.setattr(page, "png", lambda chart: b"png")
    monkeypatch.setenv("MY_KEY", "hunter2hunter2")
    options = {"terms": terms, "forms": ["AAA-1"], "triplets": 1, "system": "It's - fine"}
    with serving(lambda body: completion("Valid")) as url:
        first = darapti.evaluate(
            "m", server=url, server_option={"effort": "low"}, out="run", **options
        )
        (line,) = Path("run/command.txt").read_text().splitlines()
        again = cli(*shlex.split(line)[1:], "--json")
        assert again == first.metrics and Path("run/inputs/terms.csv").exists()
        secret = ("--server-option", "api_key=abc123", '--server-option=x={"a":"hunter2hunter2"}')
        few = ("--forms", "AAA-1", "--triplets", 1, "--api-key-env", "MY_KEY", "--out", "keyed")
        cli("evaluate", "m", "--server", url, *secret, *few)
    kept = "".join(file.read_text(errors="replace") for file in Path("keyed").rglob("*.*"))
    assert "abc123" not in kept and "hunter2" not in kept and "--api-key-env MY_KEY" in kept
    assert "api_key=[secret]" in Path("keyed/command.txt").read_text()
