import csv
from pathlib import Path

import pytest

from darapti import UserError
from darapti.stimuli.triplets import Triplet, read_triplets
from darapti.tables import write_table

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
