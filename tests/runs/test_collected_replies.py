import json
from pathlib import Path

import pandas as pd
import pytest
from api.mock_server import completion, serving

import darapti
from darapti import UserError
from darapti.files import json_lines
from darapti.runs.scoring import Replies
from darapti.tables import write_table

ITEM = {"form": "AAI-2", "language": "en", "empty": False}
DRAFT = "Answer: valid. Or is it?"
SAME = ("id", "family", "form", "existence", "empty", "traditional", "modern")


def read(rows, name="replies.jsonl", *, answers=None, items=None, columns=None):
    Path(name).unlink(missing_ok=True)
    write_table(Path(name), rows)
    return Replies.of_table(Path(name), answers, items, columns).rows


def answered(**options):
    darapti.items(out="items.jsonl", **options)
    rows = map(json.loads, Path("items.jsonl").read_text().splitlines())
    return [row | {"reply": "Valid" if row["modern"] else "Invalid"} for row in rows]


def only(rows, *columns):
    return [{column: row.get(column) for column in columns} for row in rows]


@pytest.mark.parametrize("name", ["replies.jsonl", "replies.csv"])
@pytest.mark.parametrize(
    "kept", [None, "id", "id form language empty", "form existence language empty triplet"]
)
def test_every_item_is_recovered_from_the_columns_that_were_kept(name, kept):
    items = answered(triplets=2, forms="controls,one-premise,crossed")[::-1]
    columns = list({column: None for item in items for column in item})
    rows = read(only(items, *(kept.split() if kept else columns), "reply"), name)
    same = (*SAME, "link", "exists", "intact") if kept else columns
    assert only(rows, *same) == only(items, *same)
    assert [row["verdict"] == "valid" for row in rows] == [item["modern"] for item in items]


@pytest.mark.parametrize("kept", ["triplet", "", "triplet prompt", "modern"])
def test_items_that_nothing_tells_apart_are_refused(kept):
    items = answered(triplets=2, forms="controls")
    with pytest.raises(UserError, match="Keep the `id` column"):
        read(only(items, "form", "language", "empty", *kept.split(), "reply"))


def test_repeats_of_every_form_are_samples():
    items = only(
        answered(triplets=2, forms="paper"), "form", "language", "empty", "triplet", "reply"
    )
    rows = read(items * 3)
    assert len({row["id"] for row in rows}) == len(rows)
    assert {row["sample"] for row in rows} == {0, 1, 2}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"id": "r001/en/AAA-1", "form": "AAI-3"}, "different items"),
        ({"id": "owls/en/AAA-1"}, "whether the triplet 'owls' is empty"),
        ({"id": "7"}, "nothing says which item"),
        (ITEM | {"reply": [["Valid"], ["Invalid"]]}, "2 replies"),
        (ITEM | {"reply": {"reasoning": DRAFT, "choice": 1}}, "not a known response"),
        (ITEM | {"reply": [{"role": "user", "content": "Valid?"}]}, "does not end"),
    ],
)
def test_a_row_that_could_be_misread_is_refused(row, cause):
    with pytest.raises(UserError, match=f"line 1: .*{cause}"):
        read([{"reply": "Valid"} | row])


MESSAGE = {"role": "assistant", "content": "Invalid", "reasoning_content": DRAFT}
CHAT = {"choices": [{"finish_reason": "stop", "stop_reason": 7, "message": MESSAGE}]}
BLOCKS = [{"type": "thinking", "thinking": DRAFT}, {"type": "text", "text": "Invalid"}]
ANTHROPIC = {"type": "message", "role": "assistant", "content": BLOCKS, "stop_reason": "end_turn"}
OUTPUT = [
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": DRAFT}]},
    {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Invalid"}],
    },
]
RESPONSE = {"object": "response", "status": "completed", "error": None, "output": OUTPUT}
PARTS = {"role": "model", "parts": [{"text": DRAFT, "thought": True}, {"text": "Invalid"}]}
ERROR = {"error": {"message": "Invalid, as the prompt was rejected."}}


@pytest.mark.parametrize("name", ["replies.jsonl", "replies.csv"])
@pytest.mark.parametrize(
    ("reply", "status"),
    [
        *((reply, "ok") for reply in (MESSAGE, CHAT, BLOCKS, ANTHROPIC, RESPONSE, ["Invalid"])),
        ([{"role": "user", "content": "It is valid."}, MESSAGE], "ok"),
        ({"candidates": [{"content": PARTS, "finishReason": "STOP"}]}, "ok"),
        ({"message": MESSAGE, "done_reason": "stop"}, "ok"),
        ({"status_code": 200, "body": CHAT}, "ok"),
        (repr(CHAT), "ok"),
        ('{"type": "syllogism", "answer": "invalid"}', "ok"),
        (ANTHROPIC | {"stop_reason": "max_tokens"}, "truncated"),
        (RESPONSE | {"status": "incomplete"}, "truncated"),
        ({"candidates": [{"content": PARTS, "finishReason": "MAX_TOKENS"}]}, "truncated"),
        (ANTHROPIC | {"stop_reason": "refusal"}, "error"),
        ({"status_code": 400, "body": ERROR}, "error"),
        (ERROR, "error"),
        (f"Error code: 400 - {ERROR}", "error"),
    ],
)
def test_each_services_response_is_read(name, reply, status):
    (row,) = read([ITEM | {"reply": reply}], name)
    assert (row["verdict"], row["status"]) == ("invalid" if status == "ok" else None, status)


@pytest.mark.parametrize(
    ("columns", "status"),
    [
        *(
            ({"finish_reason": end}, "ok")
            for end in ("stop", "END_TURN", "FinishReason.STOP", None)
        ),
        *(
            ({"finish_reason": end}, "truncated")
            for end in ("length", "MAX_TOKENS", "model_length")
        ),
        ({"stop_reason": "max_tokens"}, "truncated"),
        ({"finishReason": "max_output_tokens"}, "truncated"),
        ({"finished": False}, "truncated"),
        ({"truncated": True}, "truncated"),
        ({"finish_reason": "content_filter"}, "error"),
        ({"finish_reason": "abort"}, "error"),
        ({"error": "Timed out"}, "error"),
        ({"status_code": 429}, "error"),
        ({"reply": None}, "error"),
        ({"error": None, "status_code": 200}, "ok"),
    ],
)
def test_each_way_to_say_how_a_reply_ended(columns, status):
    (row,) = read([ITEM | {"reply": "Valid."} | columns])
    assert (row["status"], row["finished"]) == (status, status == "ok")


def test_batch_results_are_matched_by_their_custom_id():
    good = {"status_code": 200, "body": CHAT}
    openai = [
        {"id": "batch_1", "custom_id": "e001/zh/AAI-3+middle", "response": good, "error": None},
        {"id": "batch_2", "custom_id": "r001/en/AAA-1", "response": None, **ERROR},
    ]
    anthropic = [
        {"custom_id": "b", "result": {"type": "succeeded", "message": ANTHROPIC}},
        {"custom_id": "a", "result": {"type": "expired"}},
    ]
    ids = [row["custom_id"] for row in openai]
    Path("asked.csv").write_text(f"id,custom_id\n{ids[1]},a\n{ids[0]},b\n")
    for rows in (read(openai), read(anthropic, items=Path("asked.csv"))):
        assert [(row["id"], row["status"]) for row in rows] == [(ids[0], "ok"), (ids[1], "error")]
    with pytest.raises(UserError, match="1 of 1 replies match none"):
        read([{"id": "c", "reply": "Valid"}], items=Path("asked.csv"))


@pytest.mark.parametrize("name", ["replies.jsonl", "replies.csv"])
def test_a_users_own_items_come_back(name):
    Path("mine.csv").write_text(
        "id,argument,label,form,hard\n"
        "a,All owls are birds. So some birds are owls.,valid,x,yes\n"
        "b,It rains. So it pours.,invalid,y,no\n"
    )
    items = answered(items="mine.csv")
    fields = [field for field in items[0] if field != "prompt"]
    assert only(read(items, name), *fields) == only(items, *fields)
    joined = read(only(items, "id", "reply"), name, items=Path("mine.csv"))
    assert only(joined, *fields) == only(items, *fields)
    labelled = read(only(items, "id", "label", "reply"), name)
    assert only(labelled, "id", "family", "label") == only(items, "id", "family", "label")


def test_a_perfect_reasoner_scores_in_full_and_errors_are_no_answers(cli):
    items = answered(triplets=4, languages="en", forms="controls")
    rows = [{"key": row["id"], "said": "yes" if row["modern"] else "no"} for row in items]
    rows[5]["said"] = ERROR
    Path("replies.jsonl").write_bytes(json_lines(rows))
    options = ("--columns", "id=key,reply=said", "--answers", "yes,no", "--json")
    overall = cli("score", "replies.jsonl", *options)["overall"]
    assert (overall["acc_m"], overall["stance"], overall["statuses"]["error"]) == (100, 100, 1)


def test_a_run_is_read_again_by_its_own_words():
    with serving(lambda body: completion("No.")) as url:
        run = darapti.evaluate(
            "m", server=url, triplets=1, forms="AAI-3", answers="yes,no", out="a"
        )
    pd.testing.assert_frame_equal(darapti.score("a").rows, run.rows)
    assert set(darapti.score("a", answers="no,yes").rows.verdict) == {"valid"}
