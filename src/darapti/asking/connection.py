"""The wire to an OpenAI-compatible server, and which secrets may go down it."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from threading import Event
from typing import Any
from urllib.parse import urlsplit

import openai

from darapti.asking.responses import Sent, failure, read_response, read_stream
from darapti.errors import UserError

OPENAI_KEY = "OPENAI_API_KEY"
UNREACHABLE, NOT_AN_API = 0, 1
"""In place of an HTTP status."""
_OPENAI = re.compile(r"https://(?:[a-z]{2}\.)?api\.openai\.com(?::443)?(?:/\S*)?", re.IGNORECASE)
# The client adds headers from its environment variables: organisation, project, custom headers.
_PLAIN_HEADER = re.compile(
    "host|accept(?:-encoding)?|content-(?:type|length)|user-agent|x-stainless-raw-response"
)
_SECRET_NAME = re.compile(
    r"(?:^|[-_])(?:(?<!cache_)(?:api)?key|secret|password|authorization|credentials?|cookie|headers)$"
    r"|^(?:(?:\w+[-_])?(?:api|access|auth|bearer|session|hf)[-_]?)?token$",
    re.IGNORECASE,
)
# A reply may be silent for long: in a queue, or while a model thinks in private.
_SILENCE_SECONDS = 3600
_RETRIES = 4


def key_variable_for(url: str, named: str | None) -> str | None:
    """The environment variable whose value is sent to this address."""
    return named or (OPENAI_KEY if _OPENAI.fullmatch(url) else None)


def without_secrets(value: Any, secrets: set[str], name: str = "") -> Any:
    """A request's options as a run records them. What is left out is added to `secrets`."""
    hidden = _SECRET_NAME.search(name)
    if isinstance(value, Mapping):
        return {k: without_secrets(v, secrets, name if hidden else k) for k, v in value.items()}
    if isinstance(value, list):
        return [without_secrets(element, secrets, name) for element in value]
    if isinstance(value, str) and (hidden or value in secrets or value.startswith("sk-")):
        secrets.add(value)
        return "[secret]"
    return value


@dataclass
class Connection:
    url: str
    named_variable: str | None
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"[\s\\]", self.url):
            raise UserError("--server needs an address such as http://localhost:8000/v1.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise UserError(
                "Keep keys out of the server's address: put the key in an environment variable, "
                "and name that with --api-key-env."
            )
        if re.search("/(?:chat/)?completions$", parts.path):
            raise UserError("Leave /chat/completions or /completions off the server's address.")
        self._variable = key_variable_for(self.url, self.named_variable)
        self._key = os.environ.get(self._variable or "", "").strip()
        self._secrets = {self._key}
        self.recorded_options = without_secrets(self.options, self._secrets)

    def require_key(self) -> None:
        # The name is not repeated unless it looks like one, as it may be the key itself.
        name = self._variable or ""
        shown = name if re.fullmatch(r"[A-Z][A-Z0-9_]*", name) else "What --api-key-env names"
        if name and not self._key:
            raise UserError(f"{shown} is not set. Put the key in that environment variable.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"{shown} holds a character that no key has. Set it again.")

    @property
    def key_remedy(self) -> str:
        if self._variable:
            return f"Check {self._variable}."
        return (
            f"No key was sent, since {OPENAI_KEY} goes to OpenAI alone. Name the variable that "
            "holds this server's key: --api-key-env NAME."
        )

    @cached_property
    def _client(self) -> Any:
        self.require_key()
        # A redirect would take the prompts, and any secret among the options, to another address.
        http = openai.DefaultHttpxClient(
            follow_redirects=False, event_hooks={"request": [self._set_headers]}
        )
        return openai.OpenAI(
            base_url=self.url,
            api_key="set-with-the-headers",
            http_client=http,
            max_retries=_RETRIES,
            timeout=openai.Timeout(_SILENCE_SECONDS, connect=10),
        )

    def _set_headers(self, request: Any) -> None:
        for name in list(request.headers):
            if not (_PLAIN_HEADER.fullmatch(name) or _OPENAI.fullmatch(self.url)):
                del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    @cached_property
    def models(self) -> list[str]:
        """The names that the server lists, if it lists any."""
        client = self._client.with_options(max_retries=1, timeout=20)
        try:
            listing = client.models.with_raw_response.list().http_response.json()
            return [m["id"] for m in (listing if isinstance(listing, list) else listing["data"])]
        except (openai.OpenAIError, ValueError, LookupError, TypeError):
            return []

    def send(self, body: Mapping[str, Any], abandoned: Event) -> Sent:
        """Any failure is returned, and holds no secret."""
        chat = "messages" in body
        endpoint = self._client.chat.completions if chat else self._client.completions
        required = {name: body[name] for name in ("model", "messages" if chat else "prompt")}
        try:
            with endpoint.with_streaming_response.create(**required, extra_body=body) as response:
                sent = _read(response, abandoned)
        except openai.APIStatusError as error:
            moved = error.response.headers.get("location", "").partition("?")[0]
            cause = f"It redirects to {moved}" if moved else error.body
            sent = failure(cause, error.status_code)
        except openai.APIConnectionError as error:
            sent = replace(failure(str(error.__cause__ or error)), status=UNREACHABLE)
        error_text = sent.error and _page_title(self._hide(sent.error, shortest=4))[:300]
        text, thinking = (self._hide(part, shortest=12) for part in (sent.text, sent.thinking))
        return replace(sent, text=text, thinking=thinking, error=error_text)

    def _hide(self, text: str, *, shortest: int) -> str:
        """A short key, such as the "EMPTY" that local servers take, may be a word of the text."""
        for secret in self._secrets:
            if len(secret) >= shortest:
                text = text.replace(secret, "[key]")
        return text


def _page_title(message: str) -> str:
    if not re.match(r"<(?:!doctype|html|head|body)", message, re.IGNORECASE):
        return message
    title = re.search(r"<(?:title|h1)[^>]*>([^<]+)", message, re.IGNORECASE)
    return f"It sent a web page: {title[1].strip()}" if title else "It sent a web page"


def _read(response: Any, abandoned: Event) -> Sent:
    """A server may send the whole reply at once, although a stream was asked for."""
    try:
        if "event-stream" in response.headers.get("content-type", ""):
            return read_stream(_events(response.iter_bytes(), abandoned))
        text = response.read().decode(errors="replace")
    except Exception as error:  # The client passes on the errors of whichever transport it uses.
        return failure(f"The reply broke off: {error}")
    try:
        body = json.loads(text)
    except ValueError:
        body = None
    if not isinstance(body, dict) or not body.keys() & {"choices", "error"}:
        return replace(failure(body or text.strip() or "It sent nothing"), status=NOT_AN_API)
    try:
        return read_response(body)
    except (UserError, TypeError, AttributeError):
        return failure(f"It sent no reply: {text}")


def _events(pieces: Iterable[bytes], abandoned: Event) -> Iterator[Any]:
    """The chunks of a stream of server-sent events, which must come to a proper end."""
    rest, whole = b"", False
    for piece in chain(pieces, [b"\n"]):
        if abandoned.is_set():
            break
        *lines, rest = (rest + piece).split(b"\n")
        for line in lines:
            data = line[len("data:") :].strip() if line.startswith(b"data:") else b""
            if data == b"[DONE]":
                whole = True
            elif data:
                chunk = json.loads(data)
                whole = whole or any(c.get("finish_reason") for c in chunk.get("choices") or [])
                yield chunk
    if not whole:
        raise EOFError("the connection closed before its end")
