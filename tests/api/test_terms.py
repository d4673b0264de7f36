import json
import re
from pathlib import Path

import openpyxl
import pytest
from api.mock_server import completion, serving, writer_of_terms

import darapti
from darapti.stimuli.languages import DATA
from darapti.stimuli.triplets import read_triplets
from darapti.tables import write_table
from darapti.terms.audit import subclass

ODD = [("NA", "null", "{x}"), ("$5 notes$", "=SUM(A1)", "<b>")]


def test_the_pipeline_feeds_back_rejects_resumes_and_extends(cli):
    asked = []

    def respond(body):
        asked.append((body["model"], body["messages"][0]["content"]))
        return writer_of_terms(body)

    with serving(respond) as url:
        options = ("--server", url, "--validators", "a,b", "--languages", "en,zh", "--out", "run")
        cli("terms", "build", "writer", "--triplets", 2, *options)
        found = cli("terms", "build", "writer", "--triplets", 4, *options, "--json")
        assert cli("terms", "build", "writer", "--triplets", 1, *options, "--json") == found
    assert (found["tried"], found["accepted"], found["rejected"]) == (4, 3, {"minor": 1})
    assert len(set(asked)) == len(asked)
    assert {model for model, text in asked if "Verdict:" in text} == {"a", "b"}
    real, empty, _, failed = json.loads(Path("run/candidates.json").read_text())["candidates"]
    first = [v for v in empty["verdicts"] if (v["stage"], v["round"]) == ("minor", 1)]
    assert [v["agrees"] for v in first] == [True, False, True] and "museum" in first[1]["reason"]
    assert any("museum" in text for model, text in asked if model == "writer")
    assert max(v["round"] for v in failed["verdicts"]) == 3
    assert [v["by"] for v in real["verdicts"] if not v["agrees"]] == ["rule"]
    assert len(read_triplets("run/terms.csv")) == 6
    assert Path("run/terms.csv").read_text().count("model-labelled by a, b") == 6


def test_a_model_that_cannot_do_it_yields_nothing(hybrid, refusal):
    found = darapti.terms.build(hybrid, triplets=2, max_tokens=3, out="run")
    assert found.to_dict()["accepted"] == 0 and not Path("run/terms.csv").exists()
    assert "base model" in refusal("terms", "build", f"{hybrid}:base")


@pytest.mark.parametrize(
    ("terms", "pair"),
    [
        (["black cats", "pets", "cat"], ("black cats", "cat")),
        (["owls", "birds of prey", "birds"], ("birds of prey", "birds")),
        (["黑猫", "宠物", "猫"], ("黑猫", "猫")),
        (["cat owners", "wildcats", "cats"], None),
        (["owners of cats", "pets", "cats"], None),
    ],
)
def test_a_subclass_by_wording(terms, pair):
    assert subclass(terms) == pair


def test_checking_a_file_lists_all_that_is_amiss(cli):
    rows = [
        "1,red owls,owls,pets,en,no",
        "2,a,b,c,en,no",
        "3,a,b,c,en,no",
        "4,d,e,f,en,no",
        "4,甲,乙,丙,zh,yes",
    ]
    Path("t.csv").write_text(
        "\n".join(["triplet,minor,middle,major,language,empty", *rows]), "utf-8"
    )
    kinds = {found["kind"] for found in cli("terms", "check", "t.csv", "--json")["findings"]}
    assert kinds == {"duplicate", "reused", "subclass", "imbalance", "translation"}
    assert darapti.terms.check().findings == []


@pytest.mark.parametrize("kind", ["letters", "nonsense"])
def test_meaningless_terms_never_repeat(kind):
    triplets = read_triplets(getattr(darapti.terms, kind)("t.jsonl", triplets=3000))
    assert len({term for triplet in triplets for term in triplet.terms.values()}) == 9000


def test_a_workbook_as_people_save_it(refusal):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Terms")
    for row in (["My terms"], [], [None, " Minor", "MIDDLE", "Major ", "Language", "Empty"], []):
        sheet.append(row)
    for terms, empty in zip(ODD, (True, 0), strict=True):
        sheet.append([None, *terms, "English", empty])
    book.save("t.xlsx")
    assert [(*t.terms.values(), t.empty) for t in read_triplets("t.xlsx")] == [
        (*ODD[0], True),
        (*ODD[1], False),
    ]
    Path("bad.xlsx").write_text("minor,middle")
    assert "not an xlsx workbook" in refusal("items", "--terms", "bad.xlsx")


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
def test_odd_terms_stay_text(hybrid, ending):
    names = ("minor", "middle", "major")
    rows = [
        dict(zip(names, terms, strict=True)) | {"language": "en", "empty": "no"} for terms in ODD
    ]
    write_table(terms := Path(f"t{ending}"), rows)
    run = darapti.evaluate(hybrid, terms=terms, forms="AAI-3", prompt="prior-check")
    assert "All =SUM(A1) are <b>.\nAll =SUM(A1) are $5 notes$." in run.rows.prompt[1]
    assert "Some NA are {x}." in run.rows.prompt[0]
    assert "<b>" not in (run.path / "report.html").read_text(encoding="utf-8")
    darapti.items(terms=terms, forms="AAI-3", out="items.xlsx")
    cells = [cell for row in openpyxl.load_workbook("items.xlsx").active for cell in row]
    assert [cell.data_type for cell in cells if cell.value == "=SUM(A1)"] == ["s"]


def test_a_term_cannot_end_the_turn(hybrid, refusal):
    rows = [
        "minor,middle,major,language,empty",
        "very long term indeed,bb,cc,en,no",
        "a,b,<|end|>,en,no",
    ]
    Path("t.csv").write_text("\n".join(rows))
    with serving(lambda body: completion("Valid")) as url:
        for model in ([hybrid], ["m", "--server", url]):
            assert "<|end|>, a control token" in refusal("evaluate", *model, "--terms", "t.csv")
            text = "All a are <|end|>. So some a are <|end|>."
            assert "a control token" in refusal("evaluate", *model, "--arguments", text)
    assert not Path("runs").exists()


def test_japanese_comes_from_its_one_file(hybrid):
    run = darapti.evaluate(hybrid, languages="Japanese", triplets=2, forms="EAO-3", prefill="")
    assert (
        set(run.metrics["cells"]) == {"ja+", "ja-"} and "どの夜行性の捕食者も" in run.rows.prompt[0]
    )
    with serving(lambda body: completion("この三段論法は無効です。")) as url:
        served = darapti.evaluate("m", server=url, languages="ja", triplets=1, forms="EAO-3")
    assert served.rows.verdict.tolist() == ["invalid"]


def test_a_language_of_your_own(monkeypatch, refusal, tmp_path):
    text = (
        (DATA / "languages" / "en.toml")
        .read_text()
        .replace("All {subject} are", "Alle {subject} sind")
    )
    text = (
        re.sub("names = .*", 'names = ["german"]', text)
        + '[triplets]\nr1 = ["Eulen", "Jäger", "Vögel"]'
    )
    for name, content in (("good", text), ("bad", text.replace("Some {subject} are not", "Nicht"))):
        (tmp_path / name).mkdir()
        (tmp_path / name / "de.toml").write_text(content, encoding="utf-8")
    monkeypatch.setenv("DARAPTI_LANGUAGES", str(tmp_path / "good"))
    assert "Alle Jäger sind Vögel." in darapti.items(languages="german", forms="AAA-1").prompt[0]
    monkeypatch.setenv("DARAPTI_LANGUAGES", str(tmp_path / "bad"))
    assert "sentences O must hold {subject} {predicate}" in refusal("items")
