import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from api.mock_server import completion, serving

import darapti

ITEMS = {"triplets": 1, "languages": "en", "forms": "AAA-1,AAI-3"}


@pytest.mark.parametrize(
    ("response", "verdict", "status"),
    [
        (completion("Invalid", reasoning="It is valid."), "invalid", "ok"),
        (completion("Invalid", reasoning_content="It is valid."), "invalid", "ok"),
        (completion("<think>It is valid.</think>Invalid"), "invalid", "ok"),
        (completion(None, "length", reasoning="It is valid."), None, "truncated"),
        (completion(None, "length"), None, "truncated"),
        (completion("It is valid", "stop", tokens=50), None, "truncated"),
        (completion(None, reasoning="It is valid."), None, "unclear"),
    ],
)
def test_each_way_to_send_a_reply(response, verdict, status):
    with serving(lambda body: response) as url:
        row = darapti.evaluate("m", server=url, max_tokens=50, **ITEMS).rows.iloc[0]
    assert (row.verdict, row.status) == (verdict, status)
    assert ("It is valid" in row.reply) == ("It is valid" in str(response))


@pytest.mark.parametrize(
    "fault",
    [
        lambda body: (500, {"error": f"Broken for {body['key']}"}),
        lambda body: completion("Valid", "insufficient_system_resource"),
        lambda body: (200, {"choices": []}),
    ],
)
def test_a_failure_is_counted_and_retried_and_no_key_is_kept(fault, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-123")
    asked, broken = [], [True]

    def respond(body):
        asked.append(body)
        return fault(body) if broken and "Some" in str(body["messages"]) else completion("Valid")

    with serving(respond) as url:
        first = darapti.evaluate("m", server=url, out="run", **ITEMS)
        assert first.metrics["overall"]["statuses"] == {"ok": 1, "error": 1}
        assert not any(b"secret-123" in f.read_bytes() for f in Path("run").rglob("*.*"))
        broken.clear(), asked.clear()
        second = darapti.evaluate("m", server=url, out="run", **ITEMS)
    assert [body["key"] for body in asked] == ["Bearer secret-123"]
    assert second.rows.status.tolist() == ["ok", "ok"]


def test_a_reasoning_model_gets_its_own_name_for_the_budget():
    def respond(body):
        if "max_tokens" in body:
            return 400, {"error": {"message": "Use 'max_completion_tokens' instead."}}
        return completion("Valid" if body["max_completion_tokens"] == 9 else "?")

    with serving(respond) as url:
        assert set(darapti.evaluate("m", server=url, max_tokens=9, **ITEMS).rows.verdict) == {
            "valid"
        }


def test_the_mode_is_sent_and_checked():
    def hybrid(body):
        thinks = body["chat_template_kwargs"]["enable_thinking"]
        return completion("Valid", reasoning="Hm." if thinks else None)

    for mode, ignoring in (
        ("thinking", completion("Valid")),
        ("instruct", completion("Valid", reasoning="Hm.")),
    ):
        with serving(hybrid) as url:
            rows = darapti.evaluate(f"m:{mode}", server=url, **ITEMS).rows
        assert rows.reply.str.contains("Hm.").all() == (mode == "thinking")
        with (
            serving(lambda body, sent=ignoring: sent) as url,
            pytest.raises(darapti.UserError, match="although"),
        ):
            darapti.evaluate(f"m:{mode}", server=url, **ITEMS)


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "refuses the key"), (404, "no model"), (400, "in a row")]
)
def test_a_server_that_will_not_answer_stops_the_run(refusal, status, cause):
    with serving(lambda body: (status, {})) as url:
        assert cause in refusal("evaluate", "m", "--server", url, "--triplets", 1)
        assert "Keep keys out" in refusal("evaluate", "m", "--server", url + "?key=1")


@pytest.mark.download
def test_a_real_server_gives_the_replies_of_a_local_run():
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).parent / "transformers", "serve", model, "--dtype=float32"]
    options = {**ITEMS, "max_tokens": 16, "temperature": 0}
    with subprocess.Popen(
        [*command, "--host=127.0.0.1", f"--port={port}", "--device=cpu"]
    ) as server:
        try:
            local = darapti.evaluate(model, generate=True, **options).rows
            for _ in range(600):
                with socket.socket() as client:
                    if server.poll() is not None or client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            served = darapti.evaluate(model, server=f"http://127.0.0.1:{port}/v1", **options).rows
        finally:
            server.kill()
    fields = ["id", "reply", "status"]
    assert sorted(served[fields].values.tolist()) == sorted(local[fields].values.tolist())
