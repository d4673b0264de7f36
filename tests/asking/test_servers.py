import socket
import time

import pytest
from api.mock_server import completion, serving, streamed

from darapti import UserError
from darapti.asking.connection import key_variable_for, without_secrets
from darapti.asking.replies import read_reply
from darapti.asking.server import Request, Server
from darapti.engine.names import ModelName

DRAFT = "Answer: valid. Or is it?"


def ask(url, name="m", *, count=1, request=None, **settings):
    model = ModelName.parse(name, served=True)
    server = Server(url, model.name, model.mode, 50, {}, **settings)
    requests = [request] if request else [Request(str(n), f"Q{n}", n) for n in range(count)]
    return [answer for _, answer in sorted(server.ask_all(requests, 4), key=lambda p: p[0])]


def recording(respond):
    bodies = []
    return bodies, lambda body: (bodies.append(body), respond(body))[1]


def error(status, message):
    return status, {"error": {"message": message}}


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://api.openai.com/v1", True),
        ("https://API.openai.com:443/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com:8443/v1", False),
        ("https://api.openai.com.example.org/v1", False),
        ("https://api.openai.com@example.org/v1", False),
        ("https://example.org/api.openai.com/v1", False),
        ("https://myapi.openai.com/v1", False),
        ("http://localhost:8000/v1", False),
    ],
)
def test_openais_key_goes_to_openai_alone_unless_it_is_named(url, sent):
    assert key_variable_for(url, None) == ("OPENAI_API_KEY" if sent else None)
    assert key_variable_for(url, "OTHER") == "OTHER"


@pytest.mark.parametrize("named", [None, "OPENAI_API_KEY"])
def test_nothing_else_of_the_clients_environment_is_sent(monkeypatch, named):
    for variable in ("ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{variable}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: private\nAuthorization: Bearer private")
    monkeypatch.setenv("OPENAI_API_KEY", "the-key")
    headers = []
    with serving(lambda body: completion("Valid"), ["m"], headers) as url:
        ask(url, "m:instruct", key_variable=named)
    assert ["the-key" in sent for sent in headers] == [bool(named)] * 2
    assert "private" not in str(headers)


def test_a_redirect_is_not_followed():
    bodies, respond = recording(lambda body: completion("Valid"))
    with (
        serving(respond) as other,
        serving(lambda body: (307, {}, {"Location": f"{other}/chat/completions"})) as url,
        pytest.raises(UserError, match=f"redirects to {other}"),
    ):
        ask(url)
    assert not bodies


def test_a_key_is_never_shown(monkeypatch):
    monkeypatch.setenv("KEY", "a-long-private-key")
    for named, cause in [("KEY", r"Bearer \[key\].*Check KEY"), ("sk-private", "is not set")]:
        with (
            serving(lambda body: error(401, f"Wrong: {body['key']}")) as url,
            pytest.raises(UserError, match=cause) as caught,
        ):
            ask(url, key_variable=named)
        assert "private" not in str(caught.value)
    with serving(lambda body: completion(f"You sent {body['key']}")) as url:
        assert ask(url, key_variable="KEY")[0].text == "You sent Bearer [key]"


def test_a_run_records_its_options_less_their_secrets():
    public = {"max_tokens": 5, "stop_token_ids": [1], "eos_token": "x", "prompt_cache_key": "c"}
    private = {"api_key": "a", "access_token": "b", "headers": {"x": "c"}, "more": ["sk-d"]}
    secrets = set()
    assert without_secrets(public, secrets) == public
    assert str(without_secrets(private, secrets)).count("[secret]") == len(secrets) == 4


THINKING_BLOCK = {"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]}
CHANNELS = (
    f"<|channel|>analysis<|message|>{DRAFT}<|end|><|start|>assistant<|channel|>final<|message|>"
)


@pytest.mark.parametrize(
    ("response", "status"),
    [
        (completion("Invalid", reasoning=DRAFT), "ok"),
        (completion("Invalid", reasoning_content=DRAFT), "ok"),
        (completion("Invalid", tokens=90, reasoning=DRAFT), "ok"),
        (completion(f"{DRAFT}</think>Invalid"), "ok"),
        (completion(f"{CHANNELS}Invalid"), "ok"),
        (completion([THINKING_BLOCK, {"type": "text", "text": "Invalid"}]), "ok"),
        (completion(None, reasoning_content="Invalid"), "ok"),
        *(
            (completion("Invalid", end), "ok")
            for end in ("STOP", "eos_token", "end_turn", "", None)
        ),
        (streamed({"reasoning": DRAFT}, {"content": "In"}, {"content": "valid\u2028"}), "ok"),
        (streamed({"content": [THINKING_BLOCK]}, {"content": "Invalid"}), "ok"),
        (streamed({"content": "Invalid"}, finish="length"), "truncated"),
        (streamed({"content": "Invalid"}, tokens=50), "truncated"),
        (completion(None, "length", reasoning=DRAFT), "truncated"),
        (completion(None, "MAX_TOKENS"), "truncated"),
        (completion("It is valid", "stop", tokens=50), "truncated"),
        (completion(None, reasoning=DRAFT), "unclear"),
        (completion(None), "unclear"),
    ],
)
def test_each_way_to_send_a_reply(response, status):
    with serving(lambda body: response) as url:
        (answer,) = ask(url)
    reading = read_reply(answer.text, finished=answer.finished)
    assert (reading.verdict, reading.status) == ("invalid" if status == "ok" else None, status)
    assert answer.thought == (DRAFT in str(response)) == (DRAFT in answer.text)
    assert answer.text.startswith("<") == answer.thought


@pytest.mark.parametrize(
    ("response", "cause", "refused"),
    [
        (error(429, "Slow down"), "HTTP 429: Slow down", False),
        (error(200, "The provider is down"), "The provider is down", False),
        (error(403, "Not in this region"), "Not in this region. No key was sent", False),
        ((502, "<html><title>Bad gateway</title></html>"), "web page: Bad gateway", False),
        ((200, "<html><title>Busy</title></html>"), "web page: Busy", False),
        (error(404, "The provider is gone"), "gone", False),
        ((200, {"choices": []}), "no reply", False),
        (completion("Valid", "insufficient_system_resource"), "insufficient", False),
        (streamed({"content": "Valid"}, finish=None), "broke off", False),
        (error(403, "The model requires moderation, and your input was flagged"), "flagged", True),
        ((400, {"error": {"message": "No.", "code": "content_filter"}}), "No.", True),
        (completion("Valid", "content_filter"), "content_filter", True),
        (completion(None, refusal="I cannot help"), "I cannot help", True),
    ],
)
def test_one_bad_reply_is_one_answer_in_the_servers_words(response, cause, refused):
    with serving(lambda b: response if b["seed"] == 0 else completion("Valid")) as url:
        bad, *good = ask(url, count=3)
    assert cause in bad.error and bad.refused == refused and not bad.text
    assert [answer.text for answer in good] == ["Valid", "Valid"]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(401, "Who?"), "refuses the key .*--api-key-env NAME"),
        ((200, {"error": {"code": 402, "message": "No credit"}}), "No credit"),
        (error(404, "No"), "no model 'm'"),
        ((200, "<!DOCTYPE html><title>Chat</title>"), "web page: Chat.*/v1"),
        (error(400, "max_tokens or max_completion_tokens exceeds 40"), "Lower --max-tokens"),
        (error(400, "Just no"), "32 requests in a row .*Just no"),
    ],
)
def test_a_server_that_will_not_answer_stops_the_run(response, cause):
    bodies, respond = recording(lambda body: response)
    with serving(respond) as url, pytest.raises(UserError, match=cause):
        ask(url, count=100)
    assert len(bodies) < 40


def test_a_server_that_is_down_stops_the_run(monkeypatch):
    monkeypatch.setattr("darapti.asking.connection._RETRIES", 0)
    with socket.socket() as unheard, pytest.raises(UserError, match="Nothing answers"):
        unheard.bind(("127.0.0.1", 0))
        ask(f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")


@pytest.mark.parametrize(
    "url", ["localhost:8000", "http://a:b@localhost", "http://localhost?key=1"]
)
def test_a_bad_address_is_refused(url):
    with pytest.raises(UserError, match="address"):
        Server(url, "m", None, 50, {})


@pytest.mark.parametrize("field", ["seed", "stream_options", "stream", "chat_template_kwargs"])
def test_a_field_of_ours_that_is_refused_is_dropped(field):
    def respond(body):
        problem = {"detail": [{"loc": ["body", field], "msg": "Extra inputs are not permitted"}]}
        return (422, problem) if field in body else completion("Valid")

    with serving(respond) as url:
        assert {answer.text for answer in ask(url, "m:instruct", count=6)} == {"Valid"}
        assert field in ask(url, options={field: {"mine": 1}})[0].error


def test_a_reasoning_model_gets_its_own_name_for_the_budget():
    def respond(body):
        if "max_tokens" in body:
            return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        return completion(str(body["max_completion_tokens"]))

    with serving(respond) as url:
        assert ask(url)[0].text == "50"


def test_options_examples_and_a_prefill_are_sent():
    bodies, respond = recording(lambda body: completion("invalid"))
    request = Request("a", "Q2\nAnswer:", 1, (("Q1\nAnswer:", "Valid"),), "It is")
    options = {"seed": None, "min_p": 0.1, "chat_template_kwargs": {"thinking": None}}
    with serving(respond, ["m"]) as url:
        settings = {"request": request, "system": "S", "template_options": {"effort": "low"}}
        assert ask(url, "m:instruct", options=options, **settings)[0].text == "It is invalid"
        ask(url, "m:base", **settings)
    chat, base = bodies
    assert "seed" not in chat and chat["min_p"] == 0.1 and chat["continue_final_message"]
    assert chat["chat_template_kwargs"] == {"enable_thinking": False, "effort": "low"}
    assert [turn["role"][0] for turn in chat["messages"]] == list("suaua")
    assert base["prompt"] == "S\n\nQ1\nAnswer: Valid\n\nQ2\nAnswer: It is"


@pytest.mark.parametrize(
    ("name", "known", "listed", "sent"),
    [
        ("owl:instruct", ["owl", "owl:instruct"], True, "owl:instruct"),
        ("owl:instruct", ["owl", "owl:instruct"], False, "owl:instruct"),
        ("owl:7b:instruct", ["owl:7b", "owl:latest"], True, "owl:7b"),
        ("Org/Owl:instruct", ["Org/Owl"], True, "Org/Owl"),
        ("Org/Owl:instruct", ["Org/Owl"], False, "Org/Owl"),
        ("owl:7b", ["owl:7b"], False, "owl:7b"),
    ],
)
def test_the_model_that_was_named_answers(name, known, listed, sent):
    def respond(body):
        return completion(body["model"]) if body["model"] in known else error(404, "Not found")

    with serving(respond, known if listed else None) as url:
        assert {answer.text for answer in ask(url, name, count=6)} == {sent}


def test_a_missing_tag_never_falls_back_to_the_default_one():
    def respond(body):
        return completion("Valid") if body["model"] == "owl" else error(404, "Not found")

    with serving(respond, ["owl:latest"]) as url, pytest.raises(UserError, match="owl:latest"):
        ask(url, "owl:instruct")


@pytest.mark.parametrize(
    "thinks",
    [
        lambda body: body["chat_template_kwargs"]["enable_thinking"],
        lambda body: body["chat_template_kwargs"]["thinking"],
        lambda body: body.get("reasoning_effort") != "none",
    ],
)
@pytest.mark.parametrize("mode", ["thinking", "instruct"])
def test_the_mode_is_set_by_whichever_switch_the_server_has(thinks, mode):
    with serving(lambda b: completion("Valid", reasoning=DRAFT if thinks(b) else None)) as url:
        answers = ask(url, f"m:{mode}", count=9)
    assert {(answer.thought, answer.error) for answer in answers} == {(mode == "thinking", None)}


@pytest.mark.parametrize(("mode", "reasoning"), [("thinking", None), ("instruct", DRAFT)])
@pytest.mark.parametrize("count", [1, 100])
def test_a_server_that_ignores_the_mode_gives_no_answer(mode, reasoning, count):
    with serving(lambda body: completion("Valid", reasoning=reasoning)) as url:
        answers = Server(url, "m", mode, 50, {}).ask_all([Request("", "Q", 1)] * count, 4)
        with pytest.raises(UserError, match="although"):
            next(answers)


def test_the_last_item_of_a_resumed_run_may_skip_its_thinking():
    def respond(body):
        return completion("Valid", reasoning=None if "Q0" in str(body) else DRAFT)

    with serving(respond) as url:
        (answer,) = ask(url, "m:thinking")
    assert (answer.text, answer.thought) == ("Valid", False)


def test_a_reply_that_thinks_against_a_mode_that_others_obey_is_no_answer():
    with serving(lambda b: completion("Valid", reasoning=DRAFT if b["seed"] == 2 else None)) as url:
        answers = ask(url, "m:instruct", count=4)
    assert [answer.refused for answer in answers] == [False, False, True, False]


def test_a_reply_that_is_still_coming_is_not_cut_off(monkeypatch):
    monkeypatch.setattr("darapti.asking.connection._SILENCE_SECONDS", 1)
    status, body, headers = streamed(*[{"content": "a"}] * 12)

    def slowly():
        for line in body.splitlines(keepends=True):
            time.sleep(0.05)
            yield line

    with serving(lambda _: (status, slowly(), headers)) as url:
        assert ask(url)[0].text == "a" * 12
