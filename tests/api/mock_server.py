"""A chat endpoint on loopback whose every response a test chooses."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish="stop", tokens=3, **message):
    choice = {"finish_reason": finish, "message": {"content": content, **message}}
    return 200, {"choices": [choice], "usage": {"completion_tokens": tokens}}


@contextmanager
def serving(respond):
    """`respond` maps a request's body to a status and a response. Yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, response = respond(body | {"key": self.headers["Authorization"]})
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(response).encode())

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
