import csv
import gzip
import json
import time
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from darapti import UserError, files
from darapti.stimuli.triplets import Triplet, read_triplets
from darapti.tables import Record, delimited_text, read_table, write_table

HEADER = "minor,middle,major,language,empty\n"
EXPECTED = [
    Triplet("r001", "en", False, "NA", "null", "$5 notes"),
    Triplet("e001", "zh", True, "独角兽", "马", "<b>"),
]


def read(content):
    path = Path("terms.jsonl" if content[:1] == "{" else "terms.csv")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_triplets(path)


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "NA,null,$5 notes,en,false\n独角兽,马,<b>,zh,true",
        "\ufeffMinor; MIDDLE ;Major;Language;Empty\r\nNA;null;$5 notes;EN;no\r\n"
        "独角兽;马;<b>;Chinese;Yes\r\n",
        "My terms, 2027\n\n" + HEADER + ",,,,\nNA, null, $5  notes,en,0\n\n独角兽,马,<b>,zh,1,,\n",
        "note\tempty\tlanguage\tmajor\tmiddle\tminor\nx\tFALSE\ten\t$5 notes\tnull\tNA\n"
        "\tTRUE\tzh\t<b>\t马\t独角兽\n",
        '{"minor":"NA","middle":"null","major":"$5 notes","language":"en","Empty":false}\n\n'
        '{"minor":"独角兽","middle":"马","major":"<b>","language":"zh","empty":true}\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no column named minor"),
        (HEADER, "no rows"),
        ("minor,middle,major,language\na,b,c,en", "no column named empty"),
        (HEADER + "a,b,c,en,maybe", "line 2: 'empty' is 'maybe'"),
        (HEADER + "a,,c,en,no", "line 2: 'middle' is blank"),
        (HEADER + "a,b,c,fr,no", "line 2: Unknown language"),
        (HEADER + "a,b,A,en,no", "must differ"),
        (HEADER + "a,b,c,en,no\na,b,c,en,yes", "line 3: this triplet repeats"),
        (HEADER + "big, red a,b,c,en,no", "more cells"),
        (HEADER + '"a,b,c,en,no\nd,e,f,en,no', "quotation marks"),
        ("minor," + HEADER + "z,a,b,c,en,no", "two columns"),
        ((HEADER + "a,b,c,en,no").encode("utf-16"), "UTF-8"),
        ('{"minor": "a"', "line 1 is not a JSON object"),
    ],
)
def test_bad_input_is_refused_with_its_cause(content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


def test_an_export_runs_no_formula_and_replaces_no_file():
    path = Path("out.csv")
    write_table(path, [{"term": "=SUM(A1)", "other": "-x", "change": "-1.5 [-2.0, 1.0]"}])
    with path.open(encoding="utf-8-sig") as stream:
        assert list(csv.reader(stream))[1] == ["'=SUM(A1)", "'-x", "-1.5 [-2.0, 1.0]"]
    with pytest.raises(UserError, match="exists"):
        write_table(path, [{"term": "other"}])


ROWS = [
    {"Syllogism": 'A "b", c', "validity": True, "more": {"turns": ["x", "y"]}, "n": None},
    {"Syllogism": "d", "validity": False, "more": {"turns": []}, "n": 1.5},
]


def save(name, rows=ROWS):
    path = Path(name.removesuffix(".gz"))
    if path.suffix == ".parquet":
        parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".json":
        whole = {"name": "mine", "data": rows} if path.stem == "wrapped" else rows
        path.write_text(json.dumps(whole, indent=1))
    elif path.suffix == ".txt":
        path.write_text(delimited_text(rows, "\t"))
    else:
        write_table(path, rows)
    if name.endswith(".gz"):
        Path(name).write_bytes(gzip.compress(path.read_bytes()))
    return name


TYPED = ["a.jsonl", "a.json", "wrapped.json", "a.parquet", "a.jsonl.gz", "a.json.gz"]


@pytest.mark.parametrize("name", TYPED)
def test_typed_and_nested_cells_arrive_whole(name):
    records = read_table(save(name), ["syllogism"])
    assert [record.given for record in records] == ROWS
    with pytest.raises(UserError, match="'more' holds an object"):
        records[0].text("more")


@pytest.mark.parametrize("name", [*TYPED, "a.csv", "a.tsv", "a.txt", "a.xlsx", "a.csv.gz"])
def test_columns_are_renamed_and_an_unknown_one_is_refused(name):
    columns = "argument=syllogism, Label=Validity,both=syllogism+n"
    first, second = read_table(save(name), ["argument"], columns=columns)
    assert (first.text("argument"), first.flag("label")) == ('A "b", c', True)
    assert second.sentences("both") == ["d", "1.5"]
    assert set(first.cells) == {"argument", "label", "both", "more"}
    for columns in ({"argument": "syllogism", "label": "gold"}, None):
        with pytest.raises(UserError, match=r"named \w+\. It has: Syllogism, validity, more, n\."):
            read_table(name, ["argument"], columns=columns)


@pytest.mark.parametrize("columns", ["argument", "a=b,a=c", "=b"])
def test_a_renaming_that_cannot_be_read_is_refused(columns):
    with pytest.raises(UserError, match="argument=syllogism"):
        read_table(save("a.csv"), ["n"], columns=columns)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('1\t"Shy" owls\n', ['"Shy" owls']),
        ('1\t"open\n2\t6"\n', ['"open', '6"']),
        ('1\t"two\nlines"\n2\t"a ""b"""\n', ["two\nlines", 'a "b"']),
    ],
)
def test_quotation_marks_in_tsv(body, expected):
    Path("a.tsv").write_text("id\ttext\n" + body)
    assert [record.cells["text"] for record in read_table("a.tsv", ["text"])] == expected


@pytest.mark.parametrize("cell", [["a's", "b"], '["a\'s", "b"]', "[\"a's\"\n 'b']", "a's\n\n b"])
def test_a_list_of_sentences_however_it_was_saved(cell):
    assert Record.of("", {"premises": cell}).sentences("premises") == ["a's", "b"]


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.parquet"])
def test_the_size_limit_holds_after_unpacking(name, monkeypatch):
    save(name, [{"text": "x" * 1000}] * 2000)
    assert Path(name).stat().st_size < 100_000
    monkeypatch.setattr(files, "LARGEST", 100_000)
    with pytest.raises(UserError, match="limit"):
        read_table(name, ["text"])


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.parquet", "a.xlsx", "a.json"])
def test_a_file_that_is_cut_short_is_refused(name):
    path = Path(save(name))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match=f"{name} is not"):
        read_table(name, ["n"])


def test_numbers_stay_numbers_in_csv():
    text = delimited_text([{"a": -1e-05, "b": "-1e-05", "c": "-1e-05 [-2e-05, 0.1]", "d": "-1+A1"}])
    assert text.splitlines()[1] == '-1e-05,-1e-05,"-1e-05 [-2e-05, 0.1]",\'-1+A1'


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
def test_odd_text_reads_back(name):
    texts = ["_x000D_", "bell\x07", "=1", "'=1", '"a" b', "a\nb"]
    save(name, [{"id": 1, "text": text} for text in texts])
    assert [record.cells["text"] for record in read_table(name, ["text"])] == texts


def test_a_workbooks_escaped_line_break_is_one():
    book = openpyxl.Workbook()
    for cell in ("text", "a_x000D_\nb_x000D_c"):
        book.active.append([cell])
    book.save("a.xlsx")
    assert read_table("a.xlsx", ["text"])[0].cells["text"] == "a\nb\nc"


def test_a_workbook_is_written_again_later_but_not_replaced(monkeypatch):
    before, later = Path(save("a.xlsx")).read_bytes(), time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert Path(save("a.xlsx")).read_bytes() != before
    with pytest.raises(UserError, match="exists"):
        save("a.xlsx", ROWS[:1])
