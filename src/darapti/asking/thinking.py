"""The formats in which models think. The mode, the verdict and the trace all go by this table."""

import re
from dataclasses import dataclass

SWITCHES = ("enable_thinking", "thinking")
"""The chat template options that turn thinking on and off."""


@dataclass(frozen=True)
class Format:
    opener: str
    closer: str
    opener_pattern: str = ""
    """Every spelling, where there are several."""
    closer_pattern: str = ""
    plain_words: bool = False
    """Any text might hold such markers, so they count only in a reply that begins with one."""

    @property
    def opens(self) -> str:
        return self.opener_pattern or f"(?i:{re.escape(self.opener)})"

    @property
    def closes(self) -> str:
        return self.closer_pattern or f"(?i:{re.escape(self.closer.strip())})"


THINK = Format("<think>", "\n</think>\n\n")  # Qwen3, DeepSeek, SmolLM3, Granite 3.3 and most others
_GRANITE_CLOSER = "Here(?: is|'s) my response:"
FORMATS = (
    THINK,
    Format("<thinking>", "\n</thinking>\n\n"),
    Format("<thought>", "\n</thought>\n\n"),  # EXAONE Deep, Gemini
    Format("<reasoning>", "\n</reasoning>\n\n"),  # Reka, and gpt-oss on Bedrock
    Format("<seed:think>", "</seed:think>"),
    Format("◁think▷", "◁/think▷"),  # Kimi
    Format("[THINK]", "[/THINK]"),  # Mistral
    Format("<|START_THINKING|>", "<|END_THINKING|>"),  # Cohere
    Format("<|begin_of_thought|>", "\n\n<|end_of_thought|>\n\n"),  # OpenThinker, Sky-T1
    Format("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
    Format("<|channel>thought", "<channel|>"),  # Gemma 4
    Format(  # gpt-oss's harmony
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
        r"(?:<\|start\|> ?assistant ?)?<\|channel\|> ?analysis ?<\|message\|>",
        r"(?:<\|end\|>\s?)?(?:<\|start\|> ?assistant ?)?"
        r"<\|channel\|> ?final[^\n]{0,30}?<\|message\|>",
    ),
    Format(  # The same, less its special tokens
        "analysis",
        "assistantfinal",
        r"(?:assistant)?analysis(?=[A-Z一-鿿]|(?s:.*)assistantfinal)",
        plain_words=True,
    ),
    Format(  # Granite 3.2
        "Here is my thought process:",
        "\n\nHere is my response:\n",
        f"Here is my thought process:|Here's my thought process:(?=(?s:.*){_GRANITE_CLOSER})",
        _GRANITE_CLOSER,
        plain_words=True,
    ),
    Format(
        "Here are my reasoning steps:", "\n[BEGIN FINAL RESPONSE]\n", plain_words=True
    ),  # Apriel
)
_TAGGED = [format for format in FORMATS if not format.plain_words]
MARKERS = tuple(marker.strip() for f in _TAGGED for marker in (f.opener, f.closer))
"""All but those that are plain words."""

RESPONSE = "<response>"
# What some models put round their answer, and the tokens that end a turn.
_ANSWER_START = re.compile(
    r"\s*(?:(?:<(?:response|answer|output)>|<\|(?:start_response|start_text|begin_of_solution)\|>"
    r"|(?-i:final(?=[A-Z*一-鿿])))\s*)?",
    re.IGNORECASE,
)
_ANSWER_END = re.compile(
    r"(?:</(?:response|answer|output|s)>|<[|｜][^<>\s]{1,30}[|｜]>|\[END FINAL RESPONSE\]"
    r"|<(?:end_of_turn|turn\||eos|seed:eos)>|\[\|endofturn\|\])\Z",
    re.IGNORECASE,
)
_OPENERS = {format: re.compile(rf"\s*(?:{format.opens})") for format in FORMATS}
_TAGS = "(?P<opener>{})|{}".format(
    "|".join(format.opens for format in _TAGGED), "|".join(format.closes for format in _TAGGED)
)
# The look-ahead spares trying every tag at every character.
_ANY_TAG = re.compile(rf"(?=[<\[◁])(?:{_TAGS})")


@dataclass(frozen=True)
class Block:
    """A stretch of thinking, as offsets into its reply."""

    format: Format
    start: int
    """Where the opener starts."""
    text_start: int
    text_end: int
    end: int | None
    """Just past the closer, if there is one."""


def blocks(reply: str) -> list[Block]:
    """A closer that has no opener makes thinking of the text before it, since a chat template may
    have supplied the opener."""
    found: list[Block] = []
    position = 0
    for format, opener in _OPENERS.items():
        if format.plain_words and (opened := opener.match(reply)):
            closed = re.compile(format.closes).search(reply, opened.end())
            if not closed:
                return [Block(format, 0, opened.end(), len(reply), None)]
            found.append(Block(format, 0, opened.end(), *closed.span()))
            position = closed.end()
    opened = None
    for tag in _ANY_TAG.finditer(reply, position):
        if tag["opener"]:
            opened = opened or tag
            continue
        start, text_start = opened.span() if opened else (position, position)
        found.append(Block(_format_of(opened or tag), start, text_start, *tag.span()))
        opened, position = None, tag.end()
    if opened:
        found.append(Block(_format_of(opened), *opened.span(), len(reply), None))
    return found


def _format_of(tag: re.Match[str]) -> Format:
    return next(f for f in _TAGGED if re.fullmatch(f"{f.opens}|{f.closes}", tag[0]))


def answer_start(reply: str, thinking_end: int) -> int:
    """The offset past the white space and any wrapper that follow the thinking."""
    wrapper = _ANSWER_START.match(reply, thinking_end)
    return wrapper.end() if wrapper else thinking_end


def split_reply(reply: str) -> tuple[str, str | None]:
    """The thinking, and the bare answer, which is None if the thinking never closes."""
    found = blocks(reply)
    thinking = "\n".join(reply[block.text_start : block.text_end] for block in found).strip()
    pieces, position = [], 0
    for block in found:
        if block.end is None:
            return thinking, None
        pieces.append(reply[position : block.start])
        position = block.end
    answer = "\n".join([*pieces, reply[position:]])
    start, end = answer_start(answer, 0), len(answer)
    while end > start:
        if answer[end - 1].isspace():
            end -= 1
        elif token := _ANSWER_END.search(answer, max(start, end - 40), end):
            end = token.start()
        else:
            break
    return thinking, answer[start:end]


def left_open(prompt: str) -> str:
    """The opener that a rendered prompt ends in, with any white space after it; or nothing."""
    text = prompt.rstrip()
    for format in FORMATS:
        if not format.opener.isalpha() and text.endswith(format.opener):
            return prompt[len(text) - len(format.opener) :]
    return ""


def begins_thinking(reply: str) -> bool:
    """Whether a reply's first tokens open a block of thinking, other than to close it empty."""
    found = blocks(reply)
    if not found or reply[: found[0].start].strip():
        return False
    first = found[0]
    return first.end is None or bool(reply[first.text_start : first.text_end].strip())


def with_thinking(thinking: str, answer: str | None) -> str:
    """A reply as it is saved, where a service sent its thinking apart. None leaves it open."""
    opened = THINK.opener + "\n" + thinking.strip("\n")
    return opened if answer is None else opened + THINK.closer + answer.lstrip()


def as_in_template(reply: str, template: str) -> str:
    """A reply that was saved `with_thinking`, in the markers that a chat template uses."""
    own = next((format for format in _TAGGED if format.opener in template), THINK)
    if own is THINK or not reply.startswith(f"{THINK.opener}\n"):
        return reply
    thinking, closed, answer = reply[len(THINK.opener) + 1 :].partition(THINK.closer)
    # Only an opener that ends in a word, or whose closer begins a line, has a line to itself.
    gap = "\n" if own.opener[-1].isalpha() or own.closer.startswith("\n") else ""
    return own.opener + gap + thinking + (own.closer + answer if closed else "")


def opened(reply: str) -> str:
    """The reply with its opener in front, where a chat template supplied that."""
    first = next(iter(blocks(reply)), None)
    if first and first.text_start == 0 and reply[: first.text_end].strip():
        return f"{first.format.opener}\n{reply}"
    return reply
