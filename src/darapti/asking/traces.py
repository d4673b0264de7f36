"""Cut a reply that reasons into the steps at which its activations are read."""

import re

from darapti.asking.replies import Answers, read_reply
from darapti.asking.thinking import RESPONSE, answer_start, blocks
from darapti.stimuli.prompts import answer_cue
from darapti.stimuli.text import Text

STEPS = ("before-thinking", "thinking-25", "thinking-50", "thinking-75", "thinking-end", "answer")
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]*")


def up_to_answer(reply: str, language: str) -> Text:
    """The reply until just before its answer, with the ends of the steps after the first.

    Without markers, the reasoning is what comes before the last "Answer:" or the last line.
    """
    start, stop, end, answer = _reasoning(reply, language)
    ends = {f"thinking-{share}": start + _share(stop - start, share) for share in (25, 50, 75)}
    return Text(reply[:answer], {**ends, "thinking-end": end, "answer": answer})


def _share(length: int, percent: int) -> int:
    """Rounded up, so that a step falls in the thinking and never on its opener."""
    return -(-length * percent // 100)


def _reasoning(reply: str, language: str) -> tuple[int, int, int, int]:
    """Where the reasoning starts and stops, where its closer ends, and where the answer starts."""
    if found := blocks(reply):
        first, last = found[0], found[-1]
        end = len(reply) if last.end is None else last.end
        return first.text_start, last.text_end, end, answer_start(reply, end)
    if (cue := reply.rfind(answer_cue(language))) >= 0:
        return 0, cue, cue, cue + len(answer_cue(language))
    last_line = reply.rstrip().rfind("\n") + 1
    return 0, last_line, last_line, last_line


def before_verdict(reply: str, language: str, answers: Answers | None = None) -> str:
    """The reasoning until the first sentence that gives a verdict, and then a cue to answer."""
    start, stop, _, answer = _reasoning(reply, language)
    cut = stop
    for sentence in _SENTENCE.finditer(reply, start, stop):
        if read_reply(sentence[0], language=language, answers=answers).verdict:
            cut = sentence.start()
            break
    found = blocks(reply)
    if not found or found[-1].end is None:
        return reply[:cut] + closing(reply, language)
    # The model's own way from its thinking to its answer, with any wrapper.
    stop = len(reply[:stop].rstrip())
    return reply[: min(cut, stop)] + reply[stop:answer] + answer_cue(language)


def closing(reply: str, language: str, prompt: str = "") -> str:
    """What ends an unfinished reply, in its own format, so that a label comes next.

    Granite's template tells it to wrap its answer, which only the `prompt` shows.
    """
    found = blocks(reply)
    if not found or found[-1].end is not None:
        return f"\n\n{answer_cue(language)}"
    closer = found[-1].format.closer
    if RESPONSE in prompt:
        closer = closer.strip() + RESPONSE
    return closer + answer_cue(language)
