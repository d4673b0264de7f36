import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from api.mock_server import completion, serving

import darapti

ITEMS = {"triplets": 1, "languages": "en", "forms": "AAA-1,AAI-3"}


def about_some(body):
    return "Some" in str(body["messages"])


def test_a_failure_leaves_the_run_unfinished_until_it_is_retried(monkeypatch):
    monkeypatch.setenv("MY_KEY", "secret-123")
    asked, broken = [], [True]

    def respond(body):
        asked.append(body)
        if broken and about_some(body):
            return 429, {"error": f"Too fast for {body['key']} and {body['vendor']}"}
        return completion("Valid")

    options = {"api_key_env": "MY_KEY", "server_option": ['vendor={"api_key": "secret-456"}']}
    with serving(respond) as url:
        first = darapti.evaluate("m", server=url, out="run", **options, **ITEMS)
        assert first.unfinished and "Too fast" in first.finding[0]
        assert not any(b"secret-" in f.read_bytes() for f in Path("run").rglob("*.*"))
        broken.clear(), asked.clear()
        second = darapti.evaluate("m", server=url, out="run", **options, **ITEMS)
    assert [(b["key"], b["vendor"]["api_key"]) for b in asked] == [
        ("Bearer secret-123", "secret-456")
    ]
    assert second.rows.status.tolist() == ["ok", "ok"] and not second.unfinished


def test_a_moderated_item_is_no_answer_and_the_run_finishes():
    asked = []

    def respond(body):
        asked.append(body)
        flagged = 403, {"error": {"message": "Your input was flagged"}}
        return flagged if about_some(body) else completion("Valid")

    with serving(respond) as url:
        for _ in range(2):
            run = darapti.evaluate("m", server=url, out="run", **ITEMS)
    assert sorted(run.rows.status) == ["error", "ok"] and not run.unfinished and len(asked) == 2


def test_a_reply_that_skips_its_thinking_is_marked():
    with serving(
        lambda b: completion("Valid", reasoning="" if about_some(b) else "Hm, so.")
    ) as url:
        rows = darapti.evaluate("m:thinking", server=url, **ITEMS).rows
    assert dict(zip(rows.form, rows.thought, strict=True)) == {"AAA-1": True, "AAI-3": False}


def test_cut_off_thinking_that_a_template_opened_is_not_taken_for_skipped():
    def respond(body):
        return completion("Hm, so", "length") if about_some(body) else completion("Hm</think>Valid")

    with serving(respond) as url:
        rows = darapti.evaluate("m:thinking", server=url, **ITEMS).rows
    assert rows.thought.all() and sorted(rows.status) == ["ok", "truncated"]


def test_the_prefill_and_the_users_words_reach_the_server_and_the_reader():
    def respond(body):
        assert body["messages"][-1] == {"role": "assistant", "content": "My answer is"}
        return completion(" no." if about_some(body) else " yes.")

    with serving(respond) as url:
        run = darapti.evaluate("m", server=url, prefill="My answer is", answers="yes,no", **ITEMS)
    assert sorted(zip(run.rows.reply, run.rows.verdict, strict=True)) == [
        ("My answer is no.", "invalid"),
        ("My answer is yes.", "valid"),
    ]


def test_ctrl_c_waits_for_no_request():
    asked, over = threading.Event(), threading.Event()

    def respond(body):
        asked.set(), over.wait()
        return completion("Valid")

    with serving(respond) as url:
        command = [sys.executable, "-m", "darapti", "evaluate", "m", "--server", url]
        with subprocess.Popen(
            [*command, "--triplets", "1"],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        ) as process:
            try:
                assert asked.wait(120)
                process.send_signal(signal.SIGINT)
                assert process.wait(30) == 130
            finally:
                over.set()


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
