"""Nothing in a run's folder is lost or stale, and an unfinished run states no finding."""

import json
import shutil
from pathlib import Path

import pytest
from api.mock_server import completion, serving

import darapti
from darapti.runs.folder import Folder
from darapti.runs.settings import local_like

FEW = {"languages": "en", "forms": "bare", "prefill": ""}


def interrupt_the_second_write(monkeypatch):
    append, calls = Folder.append, []

    def failing(self, rows):
        if calls:
            raise KeyboardInterrupt
        calls.append(append(self, rows))

    monkeypatch.setattr(Folder, "append", failing)


def test_a_run_that_was_cut_short_says_how_far_it_got(hybrid, cli, monkeypatch):
    darapti.evaluate(hybrid, out="run", triplets=1, **FEW)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_the_second_write(patch)
        darapti.evaluate(hybrid, out="run", triplets=9, **FEW)
    assert not [*Path("run").glob("figures/*"), *Path("run").glob("report.html")]
    held = len(Folder(Path("run")).rows())
    assert f"unfinished, so it has no finding: it holds {held} of 423 rows" in cli("report", "run")
    assert cli("report", "run", "--json")["unfinished"]["planned"] == 423
    assert not darapti.load("run").figures and len(darapti.load("run").finding) == 1
    with pytest.raises(darapti.UserError, match="unfinished"):
        darapti.compare("run", darapti.evaluate(hybrid, triplets=1, **FEW))
    assert not darapti.evaluate(hybrid, out="run", triplets=9, **FEW).unfinished


def test_failed_requests_leave_a_run_unfinished_until_they_are_answered():
    def respond(body):
        fails = failing and "Some" in body["messages"][0]["content"]
        return (400, {"error": {"message": "Busy."}}) if fails else completion("Valid")

    options = {"triplets": 1, "languages": "en", "forms": "AAA-1,EAE-1,AAI-3", "out": "run"}
    with serving(respond) as url:
        failing = True
        run = darapti.evaluate("m", server=url, **options)
        assert "2 of 3 rows" in str(run) and "Busy" in str(run)
        failing = False
        assert not darapti.evaluate("m", server=url, **options).unfinished


def test_a_figure_goes_with_its_data_and_a_users_file_stays(hybrid):
    figures = darapti.evaluate(hybrid, out="run", triplets=1, **FEW).path / "figures"
    figures.mkdir(exist_ok=True)
    for name in ("outdated.png", "mine.pdf"):
        (figures / name).touch()
    darapti.report("run")
    assert (figures / "mine.pdf").exists() and not (figures / "outdated.png").exists()


def test_a_comparison_whose_runs_are_gone_is_left_alone(hybrid, refusal):
    runs = [darapti.evaluate(hybrid, out=f"run{i}", triplets=1, seed=i, **FEW) for i in (1, 2)]
    moved = Path("elsewhere", "deep")
    shutil.move(darapti.compare(*runs, out="both"), moved)
    page = (moved / "report.html").read_bytes()
    assert "run1" in (error := refusal("report", moved)) and "run2" in error
    assert (moved / "report.html").read_bytes() == page


def test_a_damaged_manifest_has_a_remedy_that_works(hybrid, refusal):
    darapti.evaluate(hybrid, out="run", triplets=1, **FEW)
    Path("run/manifest.json").write_text("{")
    assert "another --out" in (error := refusal("report", "run")) and "delete" not in error


def test_a_run_keeps_its_files_and_lends_its_settings(hybrid, terms):
    Path("ask.txt").write_text("Judge it.\n{argument}")
    own = {"terms": shutil.copy(terms, "mine.csv"), "template": "ask.txt", "dtype": "bfloat16"}
    run = darapti.evaluate(hybrid, triplets=1, prompt="prior-check", **own, **FEW)
    for file in ("ask.txt", "mine.csv"):
        Path(file).unlink()
    local = local_like(Folder(run.path), hybrid, {"triplets": 1})
    assert {p.text for p in local.encode(local.options.build_items())} == set(run.rows.prompt)
    assert local.identity["dtype"] == "bfloat16"
    # An option that is given wins, even at its default.
    assert local_like(Folder(run.path), hybrid, {"prompt": "baseline"}).options.prompt == "baseline"


def test_an_option_that_a_run_has_and_a_command_lacks_makes_another_run(hybrid, refusal):
    darapti.evaluate(hybrid, out="run", triplets=1, template_option=["tone=dry"], **FEW)
    assert json.loads(Path("run/manifest.json").read_text())["template_options"] == {"tone": "dry"}
    flags = [word for name, value in FEW.items() for word in (f"--{name}", value)]
    assert "its template_options is" in refusal("evaluate", hybrid, *flags, "--out", "run")
