"""A chat endpoint on loopback whose every response a test chooses."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish="stop", tokens=3, **message):
    choice = {"finish_reason": finish, "message": {"content": content, **message}}
    return 200, {"choices": [choice], "usage": {"completion_tokens": tokens}}


def streamed(*deltas, finish="stop", tokens=3):
    """Server-sent events. With no `finish`, the connection closes in mid-reply."""
    chunks = [{"choices": [{"delta": delta, "finish_reason": None}]} for delta in deltas]
    if finish:
        chunks.append({"choices": [{"delta": {}, "finish_reason": finish}]})
        chunks.append({"choices": [], "usage": {"completion_tokens": tokens}})
    events = [f"data: {json.dumps(chunk, ensure_ascii=False)}\r\n\r\n" for chunk in chunks]
    body = ": waiting\n\n" + "".join(events) + ("data: [DONE]\n\n" if finish else "")
    return 200, body, {"Content-Type": "text/event-stream"}


@contextmanager
def serving(respond, models=None, headers=None):
    """`respond` maps a request's body to a status, a response and perhaps its headers. `models`
    are listed, and each request's headers are added to `headers`. Yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send(200 if models else 404, {"data": [{"id": name} for name in models or ()]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send(*respond(body | {"key": self.headers["Authorization"]}))

        def send(self, status, response, more=None):
            if headers is not None:
                headers.append(str(self.headers))
            self.send_response(status)
            usual = {"Content-Type": "application/json", "retry-after-ms": "1"}
            for name, value in (usual | (more or {})).items():
                self.send_header(name, value)
            self.end_headers()
            whole = response if isinstance(response, str | Iterator) else json.dumps(response)
            for text in [whole] if isinstance(whole, str) else whole:
                with suppress(ConnectionError):  # The client may have been stopped.
                    self.wfile.write(text.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def writer_of_terms(body):
    """It needs feedback to get things right, and never does invent an empty kind of machine."""
    text = body["messages"][0]["content"]
    feedback, _, text = text.rpartition("Give a different answer now. ")
    again, topic = bool(feedback), re.search(r"(?:thing in|topic is) (\w+)|$", text)[1]
    if text.startswith("List"):
        return completion(
            "Here they are:\n1. **" + ("machinery" if "engin" in text else "zoology") + "**"
        )
    if text.startswith("Name"):
        return completion(f"Term: real {topic} things")
    if text.startswith("Invent"):
        tries = feedback.count("Objection")
        return completion(
            f"Term: {'unreal' if again and topic == 'zoology' else 'rare'} {topic} {tries}"
        )
    if text.startswith("The topic"):
        term = re.search("go with '(.*?)'", text)[1]
        return completion(f"Middle: {term} {'makers' * again}\nMajor: {term} sellers")
    if text.startswith("Translate"):
        return completion(re.sub(r": (.*)", r": 甲\1乙", text.partition("\n")[2]))
    exists = "'real" in text or ("'rare" in text and body["model"] == "b")
    yes = exists if "real example" in text else "translations" in text
    return completion("One is in a museum.\n**Verdict:** Yes" if yes else "None.\nVerdict: no")
