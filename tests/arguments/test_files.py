import csv
import json
from pathlib import Path

import pytest
import tiny
from formulas import DATA, needs_data

import darapti
from darapti.arguments.files import read_problems
from darapti.arguments.splits import split
from darapti.tables import read_table, write_table

WORDS = ["All owls are shy.", "Some birds are owls."]
FORMULAS = ["∀x (Owls(x) → Shy(x))", "∃x (Birds(x) ∧ Owls(x))"]
SAID, FORMULA = "Some birds are shy.", "∃x (Birds(x) ∧ Shy(x))"
V0 = {"premises": WORDS, "premises-FOL": FORMULAS, "conclusion": SAID, "conclusion-FOL": FORMULA}
V2 = V0 | {"premises": "\n".join(WORDS), "premises-FOL": "\r\n\r\n".join(FORMULAS)}
LAYOUTS = {
    "v0": V0 | {"label": "True"},
    "v2": V2 | {"label": True},
    "kr": V2 | {"label": "TRUE", "sef": "x", "premises-CLIF": "y", "premises": str(WORDS)},
    "p-folio": {
        "Premises - NL": V2["premises"],
        "Conclusions - NL": SAID,
        "Premises - FOL": V2["premises-FOL"],
        "Conclusions - FOL": FORMULA,
        "Truth Values": "T",
    },
    "neubaroco": {"premises_en": " ".join(WORDS), "hypothesis_en": SAID, "gold": "entailment"},
    "own": {"Argument": f"{' '.join(WORDS)} Therefore, some birds are shy.", "Label": "true"},
}


@pytest.mark.parametrize("ending", [".jsonl", ".csv", ".tsv", ".xlsx"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_format(layout, ending):
    write_table(path := Path(f"file{ending}"), [LAYOUTS[layout]])
    (problem,) = read_problems(path)
    assert (problem.label, problem.written("FOL")) == ("True", ("\n".join(FORMULAS), FORMULA))
    assert " ".join(problem.written("NL")).split() == " ".join([*WORDS, SAID]).split()


def test_no_row_is_dropped_and_each_failure_has_its_place(cli):
    rows = tiny.story_rows(1)
    rows[1]["premises-FOL"] = "Owl(a)\nOwl(a) ∧ ∧ Shy(a)"
    rows[2]["premises-FOL"] += "\nOWL(Bird0"
    tiny.write_stories(Path("in.jsonl"), rows)
    found = cli("translate", "in.jsonl", "--to", "tflplus,nl+clif", "--out", "out.csv", "--json")
    assert (found["formulas"], found["failed"]) == (10, 1)
    (failure,) = found["failures"]
    assert (failure["where"], failure["place"], failure["position"]) == (
        "in.jsonl, line 2",
        "premise 2",
        10,
    )
    assert len(found["repairs"]) == 3
    out = [record.given for record in read_table("out.csv", ["sef"])]
    assert [row["premises-TFLPLUS"][:10] for row in out] == ["-(+O0-+S0)", "", "-(+O0-+S0)"]
    assert out[0]["conclusion-NL+CLIF"] == "Bird 0 is shy.\nshy(bird0)"
    assert out[1]["premises-FOL"] == rows[1]["premises-FOL"]
    with Path("out.csv").open(encoding="utf-8-sig") as stream:
        assert next(csv.DictReader(stream))["premises-TFLPLUS"].startswith("'-")
    checked = darapti.check("in.jsonl").to_dict()
    assert (checked["arguments"], checked["read"], checked["agree"]["modern"]) == (3, 2, 2)


def test_a_text_file_keeps_its_lines(cli, refusal):
    Path("in.txt").write_text(f"{FORMULA}\n\nOwl(\n{'¬' * 5000}A\nA ⊕ B\n", encoding="utf-8")
    found = cli("translate", "in.txt", "--to", "iso-cgif", "--out", "cgif.txt", "--json")
    assert (found["formulas"], found["failed"]) == (4, 2)
    assert "limit of 100 levels" in found["failures"][1]["message"]
    back = cli("translate", "cgif.txt", "--from", "iso-cgif", "--to", "fol")
    assert back == f"{FORMULA}\n\n\n\nA ⊕ B\n"
    assert "exists" in refusal("translate", "in.txt", "--to", "clif", "--out", "in.txt")
    assert "natural language" in refusal("translate", "in.txt", "--to", "nl+clif")
    assert "Nothing could be" in refusal("translate", "in.txt", "--from", "iso-clif", "--to", "fol")


def test_a_file_of_syllogisms_lists_what_changes_and_what_is_not_read(cli, refusal):
    lines = ["All M are P. All M are S. So some S are P.", "Most A are B. So some A are B."]
    Path("mine.txt").write_text("\n".join([*lines, "No owl is a cat. So no cat is an owl."]))
    found = cli("check", "mine.txt", "--json")
    assert (found["read"], found["changed"]) == (2, ["1"])
    assert found["failures"][0]["where"] == "mine.txt, line 2"
    assert "Cannot read missing.csv" in refusal("check", "missing.csv")
    Path("bad.csv").write_text(f"argument,label\n{lines[0]},perhaps")
    assert "line 2: 'label' is 'perhaps'" in refusal("check", "bad.csv")


def test_a_split_keeps_stories_whole_and_labels_in_step():
    rows = [row for i, row in enumerate(tiny.story_rows(120)) if i % 7 and i % 5]
    problems = read_problems(tiny.write_stories(Path("in.jsonl"), rows))
    shares = {"train": 4, "validation": 1, "test": 1}
    homes = split(problems, shares, "defined")
    assert homes == split(problems[::-1], shares, "defined")
    assert len({(p.story, homes[p.id]) for p in problems}) == len({p.story for p in problems})
    for label in ("True", "False", "Unknown"):
        own = [homes[p.id] for p in problems if p.label == label]
        assert [own.count(name) for name in shares] == pytest.approx(
            [len(own) * share / 6 for share in shares.values()], abs=2
        )


@needs_data
def test_folio():
    validation = darapti.check(DATA / "folio" / "folio-v0-validation.jsonl").to_dict()
    assert validation["read"] >= 200 and validation["agree"]["modern"] >= 191
    train = DATA / "folio" / "folio-v2-train.jsonl"
    found = darapti.translate(train, to="iso-clif", out="out.jsonl", sef="published")
    assert found.failed <= 0.04 * found.formulas
    published = [json.loads(line)["sef"] for line in Path("out.jsonl").read_bytes().splitlines()]
    defined = [problem.category("defined") for problem in read_problems(train)]
    order = ("categorical", "hypothetical", "disjunctive", "complex")
    assert list(map(published.count, order)) == [14, 56, 547, 384]
    assert list(map(defined.count, order)) == [7, 351, 547, 96]


BARBARA = "All owls are birds. All birds are shy. So all owls are shy."
FALLACY = "All owls are birds. All wrens are birds. So all owls are wrens."


@pytest.mark.parametrize(
    ("labels", "agree"),
    [
        ([True, False], 2),
        (["Valid", "invalid"], 2),
        ([1, 0], 2),
        (["entailment", "not_entailment"], 2),
        (["invalid", "valid"], 0),
        (["True", "False", "Unknown"], 2),
        (["entailment", "contradiction"], 1),
    ],
)
def test_with_two_values_false_means_that_it_does_not_follow(labels, agree):
    texts = (BARBARA, FALLACY, FALLACY)
    rows = [{"text": text, "gold": label} for text, label in zip(texts, labels, strict=False)]
    write_table(Path("in.jsonl"), rows)
    checked = darapti.check("in.jsonl", columns="argument=text,label=gold")
    assert checked.agree == {"traditional": agree, "modern": agree}


def test_labels_of_two_values_and_of_three_do_not_mix(refusal):
    Path("in.csv").write_text(f"argument,label\n{BARBARA},invalid\n{FALLACY},unknown")
    assert "mix 'invalid' with 'unknown'" in refusal("check", "in.csv")


def test_a_text_file_with_tabs_is_a_table(refusal):
    Path("in.txt").write_text(f"id\targument\tlabel\n7\t{BARBARA}\tTrue\n")
    (problem,) = read_problems("in.txt")
    assert (problem.id, problem.label, problem.words[1]) == ("7", "True", "All owls are shy.")
    Path("bare.txt").write_text(f"{BARBARA}\tTrue\n")
    assert "needs a header row" in refusal("check", "bare.txt")


def test_letter_case_is_repaired_in_folio_only_where_it_changes_no_outcome():
    rows = [V0 | {"conclusion-FOL": text} for text in ("∃x OWLS(x) ∨ ∃x Shy(x)", "∃x OWLS(x)")]
    write_table(Path("in.jsonl"), rows)
    checked = darapti.check("in.jsonl")
    assert [row["modern"] for row in checked.rows] == ["True", None]
    assert "'OWLS' as 'Owls'" in checked.failures[0].message
