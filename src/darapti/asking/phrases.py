"""Read a verdict by the phrases in a language's file, for a language with no reader of its own."""

import re
import unicodedata
from typing import Any

from darapti.stimuli.languages import languages

_SENTENCE = re.compile(r"[^.!?。\n]+[?]?")


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.sub(r"[*_`#\"«»“”「」『』【】]", "", text).split(" ")).strip(" ")


def read(answer: str, language: str, *, finished: bool) -> tuple[Any, Any] | None:
    """A verdict and a status; or None, where the reader of English and Chinese is to decide.

    A sentence gives a verdict if it ends in one of the phrases and holds no `unasserted` word.
    All such sentences must agree, from the first that holds the cue to answer, if any does.
    """
    data = languages()[language]
    if language in ("en", "zh"):
        return None
    words = data.get("replies") or {**data["labels"], "unasserted": []}
    endings = {_folded(phrase): v for v in ("valid", "invalid") for phrase in words[v]}
    text, cue = _folded(answer), _folded(data["prompt"]["answer"])
    # A base model answers, and then makes up the next question.
    first, _, rest = text.strip().partition("\n")
    heading = _folded(data["prompt"]["argument"].partition("{")[0]).strip()
    if heading and heading in rest and first.strip(" .。") in endings and not finished:
        return endings[first.strip(" .。")], "ok"
    if not any(phrase in text for phrase in endings):
        return None
    if not finished:
        return None, "truncated"
    claims = []
    for sentence in map(str.strip, _SENTENCE.findall(text.replace(f"{cue}\n", cue))):
        phrase = max((p for p in endings if sentence.endswith(p)), key=len, default="")
        before = sentence.removesuffix(phrase)
        # Without a list of the words that unsay a verdict, only a bare one can be trusted.
        bare = not before.strip() or before.strip().endswith(cue)
        doubtful = any(word in before for word in (*map(_folded, words["unasserted"]), *endings))
        if phrase and not doubtful and (bare or "replies" in data):
            claims.append((cue in sentence, endings[phrase]))
    start = next((i for i, (cued, _) in enumerate(claims) if cued), 0)
    verdicts = {verdict for _, verdict in claims[start:]}
    return (verdicts.pop(), "ok") if len(verdicts) == 1 else (None, "unclear")
