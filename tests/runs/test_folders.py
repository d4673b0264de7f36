"""Nothing in a run's folder is lost or stale, and an unfinished run states no finding."""

import json
import shutil
from pathlib import Path

import pytest
import scripted
import tiny
from api.mock_server import completion, serving

import darapti
from darapti.runs.folder import Folder
from darapti.runs.settings import local_like, settings_of
from darapti.runs.traces import Traces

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


SERVED = {"languages": "en", "forms": "AAA-1,EAE-1,AAI-3", "out": "run"}


def with_a_wrong_key(body):
    return 401, {"error": {"message": "Wrong key."}}


def test_a_refused_extension_leaves_a_run_whole():
    def respond(body):
        return with_a_wrong_key(body) if refusing else completion("Valid")

    with serving(respond) as url:
        refusing = False
        finding = darapti.evaluate("m", server=url, triplets=1, **SERVED).finding
        refusing = True
        with pytest.raises(darapti.UserError, match="Wrong key"):
            darapti.evaluate("m", server=url, triplets=2, **SERVED)
    assert darapti.load("run").finding == finding and Path("run/report.html").exists()


def test_a_run_that_was_refused_at_once_leaves_its_folder_to_the_mended_command():
    with serving(with_a_wrong_key) as url, pytest.raises(darapti.UserError, match="Wrong key"):
        darapti.evaluate("m", server=url, triplets=1, **SERVED)
    with serving(lambda body: completion("Valid")) as url:
        secret = ["access_token=hunter2"]
        run = darapti.evaluate("m", server=url, triplets=1, template_option=secret, **SERVED)
    assert not run.unfinished and "hunter2" not in Path("run/manifest.json").read_text()


def test_a_smaller_command_does_not_finish_a_larger_run(hybrid, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_the_second_write(patch)
        darapti.evaluate(hybrid, out="run", triplets=9, **FEW)
    with pytest.raises(darapti.UserError, match="larger run that is unfinished"):
        darapti.evaluate(hybrid, out="run", triplets=1, **FEW)
    assert darapti.load("run").unfinished.planned == 423


def test_a_study_that_was_cut_short_counts_the_rows_of_its_runs(hybrid, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_the_second_write(patch)
        darapti.study(hybrid, out="study", triplets=9, **FEW)
    study = darapti.load("study")
    assert study.unfinished.rows == len(study.rows) > 0


def test_a_runs_terms_may_be_named_again(hybrid):
    Path("two.csv").write_text(
        "id,language,empty,minor,middle,major\n1,en,false,owls,birds,animals\n1,zh,false,鹰,鸟,动物\n"
    )
    run = Folder(darapti.evaluate(hybrid, terms="two.csv", **FEW).path)
    assert settings_of(run, {"terms": "two.csv"}).language_codes == ["en"]


def test_another_template_option_is_not_asked_as_the_run_was():
    template = tiny.TEMPLATES["plain"].rstrip() + "{% if terse %}Answer:{% endif %}"
    scripts = {"The argument is logically": [" valid"], "Answer:": ["valid"]}
    model = scripted.save(Path("m"), scripts, template)
    run = Folder(darapti.evaluate(model, triplets=1, languages="en", forms="AAA-1").path)
    assert local_like(run, model, {}).answering["en"].way == "prefilled"
    terse = local_like(run, model, {"template_option": ["terse=true"]})
    assert terse.answering["en"].way == "scored"


def test_served_traces_are_replayed_as_the_model_thinks(hybrid):
    with serving(lambda body: completion("<think>\nHm.\n</think>\n\nValid")) as url:
        darapti.evaluate("m", server=url, triplets=1, **SERVED)
    with pytest.raises(darapti.UserError, match="Name :thinking"):
        darapti.probe(hybrid, traces="run")
    traces = Traces.at("run")
    items = traces.as_asked({"triplets": 1}).build_items()
    harmony = "<|channel|>analysis<|message|>Hm."
    harmony += "<|end|><|start|>assistant<|channel|>final<|message|>"
    assert traces.rows(items, harmony)[0]["reply"] == f"{harmony}Valid"
    assert traces.rows(items, "<think>")[0]["reply"].startswith("<think>\nHm.")
