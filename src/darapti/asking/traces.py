"""Cut a reply that reasons into the steps at which its activations are read."""

import re

from darapti.asking.replies import read_reply, split_reply
from darapti.stimuli.prompts import Text, answer_cue

STEPS = ("before-thinking", "thinking-25", "thinking-50", "thinking-75", "thinking-end", "answer")


def up_to_answer(reply: str, language: str) -> Text:
    """The reply until just before its answer, with the ends of the steps after the first.

    Without think tags, the reasoning is what comes before the last "Answer:" or the last line.
    """
    if (close := reply.find("</think>")) >= 0:
        end = close + len("</think>")
        answer = len(reply) - len(reply[end:].lstrip())
    elif (cue := reply.rfind(answer_cue(language))) >= 0:
        end, answer = cue, cue + len(answer_cue(language))
    else:
        end = answer = reply.rstrip().rfind("\n") + 1
    ends = {f"thinking-{share}": end * share // 100 for share in (25, 50, 75)}
    return Text(reply[:answer], {**ends, "thinking-end": end, "answer": answer})


def before_verdict(reply: str, language: str) -> str:
    """The reasoning until the first sentence that gives a verdict, and then a cue to answer."""
    trace = up_to_answer(reply, language)
    end = trace.ends["thinking-end"] if split_reply(reply)[1] is not None else len(reply)
    reasoning = reply[:end].removesuffix("</think>")
    for sentence in re.finditer(r"[^.!?。！？\n>]+[.!?。！？]*", reasoning):
        if read_reply(sentence[0], language=language).verdict:
            reasoning = reasoning[: sentence.start()]
            break
    return reasoning + closing(reasoning, language)


def closing(reply: str, language: str) -> str:
    """What ends an unfinished reply, so that a label comes next."""
    return "\n</think>" * (split_reply(reply)[1] is None) + f"\n\n{answer_cue(language)}"
