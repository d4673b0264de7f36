"""The manual's examples run, here on tiny models and a few items."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import tiny
from api.mock_server import completion, serving

import darapti
from darapti.cli import app
from darapti.probing.estimators import ESTIMATORS
from darapti.stimuli import families
from darapti.terms import building

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("results/*.md"), *ROOT.glob("docs/*.md")])]
DEFAULT = "HuggingFaceTB/SmolLM2-135M-Instruct"


def name(page):
    return str(page.relative_to(ROOT))


def blocks(page, *languages):
    pattern = rf"^```(?:{'|'.join(languages)})\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    text = "".join(blocks(page, "sh", "console"))
    lines = re.findall(r"^(?:\$ |\w+=\S+ )?darapti (.*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def stand_ins(hybrid, t5, terms, monkeypatch):
    """The models and files that the examples name."""
    tiny.write_stories(Path("folio.jsonl"), tiny.story_rows(6))
    Path("formulas.txt").write_text("∀x (Owl(x) → Shy(x))\n", encoding="utf-8")
    Path("NeuBAROCO_NLI.tsv").write_text(
        "premises_en\thypothesis_en\tgold\nAll A are B. All B are C.\tAll A are C.\tentailment\n"
    )
    items = darapti.items(triplets=8, terms=terms)
    monkeypatch.setattr(building, "_REPLY_TOKENS", 2)
    items.assign(my_column=items.modern).to_csv("items.csv")
    own = items.query("family == 'syllogism'")[::7]
    own[["premises", "conclusion", "group"]].assign(
        label=own.modern, my_column=own.traditional & ~own.modern
    ).to_csv("mine.csv", index=False)
    Path("examples.csv").write_text("argument,label\nAll owls fly. So all owls fly.,valid\n")
    Path("my-languages").mkdir()
    english = (ROOT / "src/darapti/stimuli/data/languages/en.toml").read_text(encoding="utf-8")
    german = re.sub("names = .*", 'names = ["german"]', english)
    Path("my-languages/de.toml").write_text(german + '[triplets]\nr1 = ["Eulen", "Tiere", "Wesen"]')
    monkeypatch.setenv("DARAPTI_LANGUAGES", "my-languages")
    same = ("MODEL", "INSTRUCT", DEFAULT, "HuggingFaceTB/SmolLM3-3B", "qwen3-8b")
    return dict.fromkeys(same, hybrid) | {
        "BASE": shutil.copytree(hybrid, "base"),
        "HuggingFaceTB/SmolLM3-3B:thinking": f"{hybrid}:thinking",
        "google/flan-t5-small": t5,
        "RUN": "probed",
        "runs/terms/terms.csv": terms,  # A random model builds none.
    }


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=name)
def test_the_commands_of_a_page(page, stand_ins, hybrid, terms, few_items, cli):
    with serving(lambda body: completion("Valid", reasoning="Hm.")) as url:
        stand_ins["http://localhost:8000/v1"] = url
        for words in commands(page):
            if "--ray" in words:  # It needs a cluster, so its options are only parsed.
                app.parse_args(words, exit_on_error=False)
                continue
            if words[0] == "interchange":
                words += ["--terms", terms, "--triplets", 8]
            if "RUN" in words:
                cli("probe", hybrid, "--out", "probed", "--languages", "en")
            assert cli(*(stand_ins.get(word, word) for word in words)), words


def test_a_command_prints_what_the_manual_shows(cli):
    (block,) = blocks(ROOT / "docs/arguments.md", "console")
    command, _, shown = block.partition("\n$")[0].partition("\n")
    assert cli(*shlex.split(command)[2:]).strip() == shown.strip()


def test_the_examples_of_the_python_api(hybrid, few_items, capsys):
    exec("\n".join(blocks(ROOT / "docs/api.md", "python")).replace(DEFAULT, str(hybrid)), {})
    assert "+plus-2" in capsys.readouterr().out and Path("layers.pdf").exists()


def test_the_examples_of_extending(hybrid, terms, monkeypatch):
    examples = {"__name__": __name__}
    exec("\n".join(blocks(ROOT / "docs/extending.md", "python")), examples)
    monkeypatch.setattr(families, "BUILT_IN", (*families.BUILT_IN, examples["Instance"]))
    monkeypatch.setitem(families.FAMILIES, "instance", examples["Instance"])
    monkeypatch.setitem(ESTIMATORS, "signs", examples["Signs"]())
    options = {"terms": terms, "triplets": 8, "forms": "instance,bare", "prefill": ""}
    run = darapti.probe(hybrid, contrasts="validity", estimator="signs", **options)
    assert run.rows.query("family == 'instance'").modern.tolist() == [True] * 8
    assert run.contrasts["validity"]["estimator"] == "signs"


def test_the_notebook(hybrid, capsys):
    cells = json.loads((ROOT / "docs/tour.ipynb").read_text())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    names = {}
    exec(re.sub("^%.*", "", code, flags=re.MULTILINE).replace(DEFAULT, str(hybrid)), names)
    result = names["run"].contrasts["exists"]
    assert result["status"] == "none found" and result["surface_auroc"] < 0.65
    assert {curve["position"] for curve in result["curves"]} == {"subject", "answer"}
    assert names["run"].rows.label.eq(names["run"].rows.modern).all()
    printed = capsys.readouterr().out
    assert "used: False | cause: no-" in printed and "the probe's exists direction" in printed
    assert list(Path("runs").glob("*/paper/methods.tex"))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            assert anchor in slugs, f"{path}#{anchor}"
