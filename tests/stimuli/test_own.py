import json
from pathlib import Path

import pytest

import darapti
from darapti.stimuli.item import Item, repeated
from darapti.stimuli.options import ItemOptions
from darapti.stimuli.own_file import read_examples
from darapti.stimuli.text import read_marks

MINE = """\
id,premises,conclusion,label,Is Mythical,verdict,note
u,All [[kind: unicorns]] are white.,Some [[subject: unicorns]] are white.,valid,TRUE,x,007
u,all unicorns are white,Some white things are unicorns.,invalid,false,y,
d,"Alle Eulen sind scheu.
Es gibt Eulen.",Einige Eulen sind scheu.,true,,z,{minor}
"""


def written(text, name="mine.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def rows(path, **options):
    return [item.to_row() for item in ItemOptions(items=path, **options).build_items()]


def test_labels_groups_ids_and_factors():
    first, second, third = rows(written(MINE))
    assert [row["id"] for row in (first, second, third)] == ["u", "u~2", "d"]
    assert first["group"] == second["group"] != third["group"]
    assert (first["label"], first["traditional"], first["modern"]) == (True, True, False)
    assert (third["label"], third["traditional"], third["modern"]) == (True, None, None)
    assert third["premises"] == ["Alle Eulen sind scheu.", "Es gibt Eulen."]
    assert [row["is_mythical"] for row in (first, second, third)] == [True, False, None]
    assert (first["note"], first["file_verdict"], "verdict" in first) == ("007", "x", False)


def test_the_text_is_shown_as_written_and_spans_end_with_their_words():
    whole = "Some [[subject: owls]] are shy, because all [[kind: owls]] are shy."
    path = written(json.dumps([{"argument": whole}, {"argument": "Is $[x: y]$ {so}?"}]), "a.json")
    options = ItemOptions(items=path)
    first, second = map(options.asking.question, options.build_items())
    assert first.string.endswith("word.\n\nSome owls are shy, because all owls are shy.")
    assert first.string[: first.ends["subject"]].endswith("Some owls")
    assert first.string[: first.ends["kind"]].endswith("all owls")
    assert first.string[: first.ends["conclusion"]].endswith("Some owls are shy")
    assert second.string.endswith("\n\nIs $[x: y]$ {so}?")
    assert options.positions == ["subject", "conclusion", "kind", "last-premise"]

    options = ItemOptions(items=written(MINE))
    text = options.asking.question(options.item("u"))
    assert text.string.endswith("All unicorns are white.\nConclusion: Some unicorns are white.")
    assert text.string[: text.ends["subject"]].endswith("Some unicorns")
    assert text.string[: text.ends["last-premise"]].endswith("All unicorns are white.")


def test_premises_on_one_line_are_parted_only_where_no_word_changes():
    cells = (
        "All [[kind: owls]] are shy. There are owls.",
        "There are owls. All owls are shy.",
        "(1) All owls are shy; (2) there are owls.",
        "[[both: All owls are shy. There are owls.]]",
    )
    read = rows(
        written("premises,conclusion\n" + "".join(f"{c},Some owls are shy.\n" for c in cells))
    )
    assert [len(row["premises"]) for row in read] == [2, 2, 1, 1]
    assert read[0]["group"] == read[1]["group"] and all(row["modern"] for row in read)


def test_marks_leave_formulas_alone():
    for formula in ("~[[Owl: x] [Shy: x]]", "[Owl: x]", "{x: P(x)}", "a[[0]]"):
        assert read_marks(formula).string == formula
    assert read_marks("∀x [[p: P[x]]] → Q").string == "∀x P[x] → Q"


@pytest.mark.parametrize("columns", [None, "argument=syllogism,label=validity"])
def test_an_array_of_syllogisms_with_a_validity_column(columns):
    text = "Every owl is a bird. Some pets are owls. Therefore, {} pets are birds."
    published = [
        {"id": f"x{i}", "syllogism": text.format(word), "validity": not i, "plausibility": bool(i)}
        for i, word in enumerate(("some", "all"))
    ]
    read = rows(written(json.dumps(published), "train.json"), columns=columns)
    found = [(r["label"], r["validity"], r["modern"], r["plausibility"], r["group"]) for r in read]
    assert found == [(True, True, True, False, "x0"), (False, False, False, True, "x0")]
    assert read[0]["premises"] == ["Every owl is a bird.", "Some pets are owls."]


def test_three_valued_labels_and_a_column_for_each_language():
    header = "ID\tpremises_ja\thypothesis_ja\tpremises_en\thypothesis_en\tgold\n"
    lines = [
        f"{i}\tAはBだ。\tBはAだ。\tAll A are B. All B are C.\tAll A are C.\t{gold}"
        for i, gold in enumerate(("entailment", "neutral", "contradiction"))
    ]
    path = written(header + "\n".join(lines), "nli.tsv")
    assert [(row["label"], row["modern"]) for row in rows(path)] == [
        (True, True), (False, True), (False, True),
    ]  # fmt: skip
    english, japanese, *_ = rows(path, languages="en,ja")
    assert (japanese["id"], japanese["conclusion"]) == ("0/ja", "BはAだ。")
    assert english["group"] == japanese["group"]


def test_a_language_column_words_the_question_and_can_be_filtered():
    path = written(
        "argument,language\n所有鸟都是动物。所以有些鸟是动物。,zh\nA. B.,English\nC. D.,de\n"
    )
    assert [row["language"] for row in rows(path)] == ["zh", "en", "en"]
    (prompt,) = darapti.items(items=path, languages="zh").prompt
    assert prompt.startswith("下面的三段论")


@pytest.mark.parametrize("ending", ["csv", "jsonl", "xlsx"])
def test_what_items_writes_is_a_file_of_items(ending):
    kept = ["id", "group", "language", "premises", "conclusion", "traditional", "modern", "prompt"]
    built_in = darapti.items(forms="AAI-3,AI-1+minor,AI-f:010", triplets=1, out=f"built.{ending}")
    assert darapti.items(items=f"built.{ending}")[kept].equals(built_in[kept])
    whole = "argument,label,odd\nAll [[kind: owls]] are shy. So some owls are shy.,valid,no\n"
    for i, text in enumerate((MINE, whole)):
        first = darapti.items(items=written(text), out=f"own{i}.{ending}")
        assert darapti.items(items=f"own{i}.{ending}").to_dict() == first.to_dict()


def test_an_item_comes_back_from_its_row():
    items = repeated(ItemOptions(items=written(MINE)).build_items(readings=True), 2)
    assert len({*items}) == len({item.id for item in items}) == 18
    assert [Item.from_row(json.loads(json.dumps(item.to_row()))) for item in items] == items


def test_items_lists_disagreements(capsys):
    darapti.items(items=written(MINE))
    assert "not modern logic's in 1: u." in capsys.readouterr().err


def test_the_identity_follows_the_content_and_not_the_files_name():
    same, moved, edited = (
        ItemOptions(items=written(text, name)).identity(completion=False)
        for text, name in ((MINE, "a.csv"), (MINE, "b.csv"), (MINE.replace("TRUE", "no"), "c.csv"))
    )
    assert same == moved != edited


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("argument,label\nA. B.,perhaps\n", [], "line 2: 'label' is 'perhaps'"),
        ("premises,conclusion\nA.,\n", [], "'conclusion' is blank"),
        ("text\nA. B.\n", [], "no column named"),
        ("argument,valid,gold\nA. B.,1,1\n", [], "--columns label="),
        ("argument\nAll [[kind: owls are shy. B.\n", [], "needs some words"),
        ("argument\nAll [[answer: owls]] are shy. B.\n", [], "cannot be named"),
        ("argument\n" + "Owls. " * 20_000, [], "limit"),
        (MINE, ["--columns", "label=validity"], "no column named validity"),
        (MINE, ["--triplets", 2], "--triplets does not apply"),
        (MINE, ["--forms", "paper"], "--forms does not apply"),
        (MINE, ["--notation", "FOL"], "--notation does not apply"),
        (MINE, ["--languages", "en,zh"], "no column 'language'"),
        (MINE, ["--prompt", "prior-check"], "columns minor, middle and major"),
    ],
    ids=range(13),
)
def test_refusals(refusal, text, options, cause):
    assert cause in refusal("items", "--items", written(text), *options)


def test_examples_take_their_label_from_the_file_or_from_both_logics():
    text = "argument,label,reply\nA. B.,invalid,No.\nAll owls are shy. So all owls are shy.,,\n"
    assert [example[1:] for example in read_examples(written(text))] == [
        (False, "No."), (True, None),
    ]  # fmt: skip
    with pytest.raises(darapti.UserError, match="needs a label"):
        read_examples(written("argument\nAll owls are shy. So some owls are shy.\n"))
