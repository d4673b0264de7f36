"""Find the reply in what a service sent: a response, a batch result, a message or its blocks."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from darapti.errors import UserError
from darapti.rows import Row

Ending = Literal["finished", "cut-off", "refused", "failed"]
ENDING_FIELDS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
# Each service's words for why a reply ended, in lower case and less their punctuation.
_ENDINGS: dict[Ending, str] = {
    "finished": "|none|null|nan|stop(?:ped|sequence|word|stringfound)?|eos(?:token|found)?|eot"
    "|endturn|endof(?:turn|text|sequence)|end|complete|completed|done|finished|normal",
    "cut-off": "(?:model|max|context)?length(?:reached|exceeded|limit)?|(?:token|time)?limit"
    "|max(?:output|new|completion|predicted)?tokens?(?:reached|exceeded)?|incomplete|truncated"
    "|modelcontextwindowexceeded|errorlimit|cutoff",
    "refused": "contentfilter(?:ed)?|safety|refusal|recitation|prohibitedcontent|blocklist|spii"
    "|sensitive|guardrailintervened|errortoxic",
}
_ENDING_PATTERNS = {ending: re.compile(words) for ending, words in _ENDINGS.items()}
_MODERATION = re.compile(
    r"flagged|moderation|content[ _](?:filter|policy|management|exists risk)|invalid_prompt"
    r"|data_?inspection|inappropriate content|guardrail|safety (?:system|filter|polic)|usage polic",
    re.IGNORECASE,
)
# Where a batch result, or a choice, keeps the next layer.
_LAYERS = ("response", "body", "result", "choices", "candidates", "message", "output", "messages")
_TEXTS = ("content", "parts", "text", "output_text", "completion", "generated_text", "reply")
_THOUGHTS = ("reasoning", "reasoning_content", "thinking")


@dataclass(frozen=True)
class Sent:
    text: str = ""
    thinking: str = ""
    """What was sent apart from the text."""
    ending: Ending = "finished"
    error: str | None = None
    status: int | None = None
    """The HTTP status of an error."""
    tokens: int | None = None
    thinking_tokens: int = 0

    def ended_by(self, reason: object) -> "Sent":
        """A reason that is not known is a failure, since the reply may not be whole."""
        word = re.sub("[^a-z]", "", str(reason).lower().rpartition(".")[2])
        ending = next((e for e, words in _ENDING_PATTERNS.items() if words.fullmatch(word)), None)
        if ending == "finished" or self.error:
            return self
        if ending == "cut-off":
            return replace(self, ending=ending)
        return replace(self, ending=ending or "failed", error=f"The reply ended with {reason!r}")


def failure(error: object, status: int | None = None) -> Sent:
    """In the service's own words, however deep it nests them."""
    refused = status in (None, 400, 403, 422, 451) and _MODERATION.search(str(error))
    while isinstance(error, Mapping | list) and error:
        if isinstance(error, list):
            inner = error[0] if len(error) == 1 else None
        else:
            code = error.get("code")
            status = status or (code if isinstance(code, int) and 300 <= code < 600 else None)
            inner = error.get("error") if isinstance(error.get("error"), Mapping) else None
            inner = inner or error.get("message") or error.get("error") or error.get("detail")
        if not inner:
            break
        error = inner
    message = " ".join(str(error or "No cause was given").split())
    return Sent(ending="refused" if refused else "failed", error=message, status=status)


def error_fields(error: str, *, refused: bool) -> Row:
    """Of a row that has no answer. One that is `refused` is not asked again."""
    fields = {"reply": "", "finished": False, "verdict": None, "status": "error", "error": error}
    return fields | {"refused": True} if refused else fields


def read_response(value: Any) -> Sent:
    """Refuse anything that is not surely one reply."""
    if value is None or isinstance(value, str):
        return Sent(value or "")
    if isinstance(value, list):
        return _read_list(value)
    if not isinstance(value, Mapping):
        raise UserError(f"The reply holds {value!r}, which is not text. Give its text.")
    if failed := _failure_in(value):
        return failed
    if key := next((k for k in (*_LAYERS, *_TEXTS) if value.get(k) not in (None, [])), None):
        sent = read_response(value[key])
    elif any(k in value for k in (*_TEXTS, "output", "finishReason", "role")):
        sent = Sent()
    else:
        fields = ", ".join(map(str, value))[:100] or "none"
        raise UserError(f"The reply is not a known response (fields: {fields}). Give its text.")
    thinking = next((value[k] for k in _THOUGHTS if isinstance(value.get(k), str) and value[k]), "")
    if thinking:
        sent = replace(sent, thinking=thinking)
    # Beside a finish_reason, vLLM's stop_reason is the token that ended the reply.
    sent = sent.ended_by(next((value[k] for k in ENDING_FIELDS if k in value), None))
    if value.get("status") == "incomplete":
        sent = sent.ended_by((value.get("incomplete_details") or {}).get("reason", "incomplete"))
    if isinstance(usage := value.get("usage"), Mapping):
        details = usage.get("completion_tokens_details") or usage.get("output_tokens_details") or {}
        tokens = usage.get("completion_tokens", usage.get("output_tokens"))
        hidden = details.get("reasoning_tokens") or usage.get("reasoning_tokens") or 0
        sent = replace(sent, tokens=tokens, thinking_tokens=hidden)
    return sent


def _failure_in(value: Mapping[str, Any]) -> Sent | None:
    status = value.get("status_code")
    if isinstance(status, int) and status >= 300:
        return failure(value.get("body") or value, status)
    if value.get("error") or "error" in (value.get("object"), value.get("type")):
        return failure(value)
    if "role" not in value and {"message", "code"} <= value.keys():
        return failure(value)
    for state in (value.get("type"), value.get("status")):
        if state in ("errored", "failed", "canceled", "cancelled", "expired", "in_progress"):
            return failure(f"The request is marked {state}")
    feedback = value.get("promptFeedback") or {}
    if refusal := value.get("refusal") or feedback.get("blockReason"):
        return replace(failure(refusal), ending="refused")
    return None


def _read_list(values: list[Any]) -> Sent:
    """A conversation, the blocks of one message, or a list that holds one reply."""
    if not values:
        return Sent()
    objects = [value for value in values if isinstance(value, Mapping)]
    if len(objects) == len(values):
        if any(value.get("role", "assistant") not in ("assistant", "model") for value in objects):
            if objects[-1].get("role") not in ("assistant", "model"):
                raise UserError("The conversation does not end with the model's reply. Add that.")
            return read_response(objects[-1])
        if all("type" in value or value.keys() <= _PART_FIELDS for value in objects):
            return _joined(list(map(_read_block, objects)))
    if len(values) > 1:
        raise UserError(f"It holds {len(values)} replies. Give each a row of its own.")
    return read_response(values[0])


_PART_FIELDS = {"text", "thought", "thoughtSignature"}  # Gemini's blocks have no type.


def _read_block(block: Mapping[str, Any]) -> Sent:
    kind = str(block.get("type", ""))
    if "thinking" in kind or "reasoning" in kind or block.get("thought"):
        inner = next((block[k] for k in (*_THOUGHTS, *_TEXTS, "summary") if block.get(k)), "")
        sent = read_response(inner)
        return Sent(thinking=sent.text or sent.thinking)
    return read_response(block)


def _joined(pieces: list[Sent]) -> Sent:
    last = next((piece for piece in pieces if piece.ending != "finished"), Sent())
    return replace(
        last,
        text="".join(piece.text for piece in pieces),
        thinking="".join(piece.thinking for piece in pieces),
    )


def read_stream(chunks: Iterable[Mapping[str, Any]]) -> Sent:
    """The reply that the chunks of a chat or text completion add up to."""
    pieces: list[Sent] = []
    last: dict[str, Any] = {"text": ""}
    for chunk in chunks:
        if failed := _failure_in(chunk):
            return failed
        last["usage"] = chunk.get("usage") or last.get("usage")
        for choice in chunk.get("choices") or []:
            last["finish_reason"] = choice.get("finish_reason") or last.get("finish_reason")
            pieces.append(
                read_response({"text": choice.get("text"), **(choice.get("delta") or {})})
            )
    whole, counted = _joined(pieces), read_response(last)
    return whole if whole.error else replace(counted, text=whole.text, thinking=whole.thinking)
