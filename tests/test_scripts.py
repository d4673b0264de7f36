"""The studies and the manual's examples run, here on tiny models and a few items."""

import json
import re
import runpy
import shutil
from pathlib import Path

import pytest
import tiny
from api.mock_server import completion, serving

import darapti
from darapti.options import Options

ROOT = Path(__file__).parent.parent
FEW = "AAA-1,AAI-2,AAI-1,AAI-3,AAI-1+minor,AAI-1+middle,AAI-3+minor,AAI-3+middle"


@pytest.fixture(autouse=True)
def few_items(monkeypatch):
    monkeypatch.setattr(Options, "budget", lambda self, mode: 2)

    def smaller(verb):
        def run(*models, **options):
            return verb(*models, **options | ({} if "arguments" in options else {"forms": FEW}))

        return run

    for name in ("evaluate", "probe", "patch", "steer"):
        monkeypatch.setitem(vars(darapti), name, smaller(getattr(darapti, name)))


def run(script, **arguments):
    runpy.run_path(ROOT / script)["main"](**arguments)


@pytest.mark.parametrize(
    "script", sorted((ROOT / "experiments").glob("*.py")), ids=lambda p: p.stem
)
def test_an_experiment(script, hybrid, t5, capsys):
    main, stories = runpy.run_path(script)["main"], tiny.story_rows(6)
    with serving(lambda body: completion("Valid", tokens=1)) as url:
        given = {"model": str(hybrid), "models": (hybrid, f"{hybrid}:base"), "server": url}
        given |= {"triplets": 2, "small": t5, "large": shutil.copytree(t5, "large"), "epochs": 1}
        given |= {"arguments": tiny.write_stories(Path("in.jsonl"), stories), "notations": "NL"}
        main(**{key: given[key] for key in given if key in main.__annotations__})
    assert Path(re.search("Report: (.*)", capsys.readouterr().out)[1]).is_file()


def test_the_probing_and_causal_studies(hybrid, capsys):
    other = tiny.save(Path("other"), "qwen3", "plain")
    run("probes/base_and_instruct.py", models=(hybrid, other), triplets=8)
    run("probes/notations.py", model=hybrid, notations="NL,FOL", triplets=2)
    run("hooks/components.py", model=hybrid, triplets=1)
    run("hooks/own_edit.py", model=hybrid)
    run("hooks/across_checkpoints.py", before=hybrid, after=other, triplets=1)
    direction = darapti.probe(hybrid, languages="en")
    run("hooks/thinking.py", direction=direction, model=f"{hybrid}:thinking", triplets=1)
    assert capsys.readouterr().out.count("Report: ") == 7


def test_the_examples_of_the_python_api(hybrid, capsys):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    exec("\n".join(blocks).replace("HuggingFaceTB/SmolLM2-135M-Instruct", str(hybrid)), {})
    assert "+plus-2" in capsys.readouterr().out and Path("layers.pdf").exists()


def test_the_notebook(hybrid, monkeypatch, capsys):
    monkeypatch.undo()
    monkeypatch.chdir(hybrid.parent)
    cells = json.loads((ROOT / "docs/tour.ipynb").read_text())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    code = re.sub("^%.*", "", code, flags=re.MULTILINE)
    exec(code.replace("HuggingFaceTB/SmolLM2-135M-Instruct", str(hybrid)), {})
    low, _, high = re.findall(r"dose [-+]\d: \w+, margin (\S+),", capsys.readouterr().out)
    assert low != high
