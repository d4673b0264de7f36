"""The studies run, here on tiny models and a few items."""

import re
import runpy
import shutil
from pathlib import Path

import pytest
import tiny
from api.mock_server import completion, serving

import darapti

ROOT = Path(__file__).parent.parent
APART = ("conditions", "claims", "existence")
pytestmark = pytest.mark.usefixtures("few_items")


def run(script, **arguments):
    runpy.run_path(ROOT / script)["main"](**arguments)


@pytest.mark.parametrize(
    "script",
    sorted(s for s in ROOT.glob("experiments/*.py") if s.stem not in APART),
    ids=lambda p: p.stem,
)
def test_an_experiment(script, hybrid, t5, capsys):
    main, stories = runpy.run_path(script)["main"], tiny.story_rows(6)
    with serving(lambda body: completion("Valid", tokens=1)) as url:
        given = {"model": str(hybrid), "models": (hybrid, f"{hybrid}:base"), "server": url}
        given |= {"triplets": 2, "small": t5, "large": shutil.copytree(t5, "large"), "epochs": 1}
        given |= {"arguments": tiny.write_stories(Path("in.jsonl"), stories), "notations": "NL"}
        main(**{key: given[key] for key in given if key in main.__annotations__})
    assert Path(re.search("Report: (.*)", capsys.readouterr().out)[1]).is_file()


def test_the_probing_studies(hybrid, capsys):
    other = tiny.save(Path("other"), "qwen3", "plain")
    run("probes/base_and_instruct.py", models=(hybrid, other), triplets=8)
    run("probes/notations.py", model=hybrid, notations="NL,FOL", triplets=2)
    run("probes/scale.py", families=(hybrid, other), triplets=2)
    assert capsys.readouterr().out.count("Report: ") == 3


def test_the_check_of_detection_limits(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "probes")
    run("probes/detection_limits.py", contrasts=("own",), runs=1)
    noise = capsys.readouterr().out.splitlines()[2].split()
    _, strength, size, found, limit, ruled_out = noise
    assert list(map(float, (strength, size, found, ruled_out))) == [0] * 4 and float(limit) > 0


def test_the_studies_of_a_thinking_model(hybrid, any_verdict, capsys):
    run("experiments/thinking.py", model=hybrid, max_tokens=2)
    for script in ("experiments/conditions.py", "probes/thinking.py"):
        run(script)
    run("probes/fresh_terms.py", triplets=2)
    assert capsys.readouterr().out.count("Report: ") == 6
    first, again = (darapti.load(f"runs/thinking/in-prompt{end}").rows for end in ("", "-fresh"))
    assert set(first.triplet).isdisjoint(again.triplet)


def test_the_planned_study_follows_up_only_what_it_finds(hybrid, any_verdict, monkeypatch):
    script = runpy.run_path(ROOT / "experiments/existence.py")
    for verb in ("evaluate", "probe", "study"):  # It needs crossed items.
        monkeypatch.delitem(vars(darapti), verb)
    options = {"model": hybrid, "triplets": 4, "out": Path("out")}
    script["main"]("own-told-thinking", **options)
    assert {path.name for path in Path("out").iterdir()} == {"told.txt", "own-told-thinking"}

    run = darapti.load("out/own-told-thinking")
    assert len(run.rows) == 336 and run.rows.prompt.str.contains("A class may be empty").all()
    script["confirm"](
        run, Path("again"), triplets=4, forms=script["SHORT"], template="out/told.txt"
    )
    fresh = darapti.load("again/fresh")
    assert fresh.contrasts["subject-exists"]["site"] == run.contrasts["subject-exists"]["site"]
    pair, *_ = darapti.load("again/comparison").metrics["directions"]["pairs"]
    assert pair["same_text"] is False and pair["curves"]
    script["main"]("own-plain-instruct", **options)
    Path("again/comparison").rename("out/own-shifts")  # Of other runs, and so replaced.
    script["main"]("own-shifts", **options)
    assert len(darapti.load("out/own-shifts").metrics["shifts"]) == 1
    script["locate"](run)
    assert darapti.load(f"{run.path}-interchange").manifest["template"] == script["TOLD"]
    assert "Of 32 traces" in str(darapti.load(f"{run.path}-trace"))
    with pytest.raises(SystemExit, match="own-search"):
        script["main"]("nothing", **options)
