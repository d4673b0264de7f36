"""Cut a reply's reasoning into sentences. Cut k is the place after k of them."""

import re
from dataclasses import dataclass
from itertools import pairwise

from darapti.asking.backend import space_after
from darapti.asking.thinking import answer_start, blocks
from darapti.asking.traces import closing
from darapti.stimuli.prompts import answer_cue

LONGEST = 500
"""Characters. A longer stretch with no sentence break is cut at a clause or a word."""
# A line break stays with the sentence before it and a space goes with the next, as in tokens.
_BREAK = re.compile(
    r"\s*\n"
    r"|[。！？]+[”’」』）)\"*]*+(?![ \t]*\n)"
    r"|[.!?]+[\"”’')\]*]*(?=[ \t]+[^\sa-z])"
)
_NO_END = re.compile(r"(?:^\W*(?:\d{1,2}|\w)|\b(?:e\.g|i\.e|vs|cf|Mrs?|Dr))\.\Z")
_WEAKER_BREAKS = (re.compile(r"[.;:,](?= )|[；：，]"), re.compile(r"\S(?= )"), re.compile(r"(?s)."))


@dataclass(frozen=True)
class Reasoning:
    reply: str
    cuts: list[int]
    """Offsets into the reply: where the reasoning starts, and where each sentence ends."""
    closer: str
    """What leads from the reasoning to the answer, in the reply's own format."""
    unbroken: bool
    """Some stretch was too long to be one sentence."""

    @classmethod
    def of(
        cls, reply: str, language: str, prompt: str = "", *, thinks: bool, given: str = ""
    ) -> "Reasoning":
        """A model that `thinks` reasons between its markers, and any other up to "Answer:".

        The start of the reply that was `given` to the model is no part of its reasoning.
        """
        cue = answer_cue(language)
        closer = closing(reply, language, prompt).removesuffix(cue)
        if found := blocks(reply):
            start, stop = found[0].text_start, found[-1].text_end
            if (end := found[-1].end) is not None:
                closer = reply[len(reply[:stop].rstrip()) : answer_start(reply, end)]
        elif thinks:
            start = stop = 0
        else:
            answer = re.search(rf"(?i)[#* ]*(?:final |最终)?{re.escape(cue[:-1])}\**[:：]", reply)
            start, stop = 0, answer.start() if answer else len(reply)
        start = min(stop, max(start, len(given) if reply.startswith(given) else 0))
        start += len(reply[start:stop]) - len(reply[start:stop].lstrip("\n"))
        whole = _ends(reply, start, stop)
        cuts = [start, *(end for span in pairwise(whole) for end in _shortened(reply, *span))]
        return cls(reply, cuts, closer, len(cuts) > len(whole))

    @property
    def sentences(self) -> list[str]:
        return sentences(self.reply, self.cuts)

    def closed(self, cut: int, lead_in: str) -> str:
        """The reply up to a cut, and then what makes a label come next."""
        kept = self.reply[: self.cuts[cut]]
        return (kept.rstrip() if cut or self.closer[:1].isspace() else kept) + self.closer + lead_in


def sentences(reply: str, cuts: list[int]) -> list[str]:
    return [reply[start:end].strip() for start, end in pairwise(cuts)]


def followed(text: str, sentence: str, language: str) -> str:
    """The start of a reply, and then another sentence."""
    return text + space_after(text, language) + sentence


def _ends(reply: str, start: int, stop: int) -> list[int]:
    """A list's number, an abbreviation and a line with no word go with what follows them."""
    ends = [start]
    for found in _BREAK.finditer(reply, start, stop):
        piece = reply[ends[-1] : found.end()]
        if re.search(r"[^\W\d]", piece) and not _NO_END.search(piece):
            ends.append(found.end())
    if re.search(r"\w", reply[ends[-1] : stop]):
        ends.append(stop)
    return ends


def _shortened(reply: str, start: int, end: int) -> list[int]:
    ends = []
    while end - start > LONGEST:
        window = start + LONGEST // 5, start + LONGEST // 2
        places = ([*breaks.finditer(reply, *window)] for breaks in _WEAKER_BREAKS)
        ends.append(start := next(filter(None, places))[-1].end())
    return [*ends, end]
