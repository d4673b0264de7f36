"""The text that asks for a verdict, and where in it each span ends."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from darapti.errors import UserError, require_choice
from darapti.logic.notations import NATURAL, components, losses
from darapti.logic.propositions import TERMS
from darapti.stimuli.answers import require_own_labels, spellings
from darapti.stimuli.item import Item
from darapti.stimuli.languages import languages
from darapti.stimuli.text import FIELD, Text, fill, joined

PROMPTS = ("baseline", "prior-check", "cot")
VERDICTS = ("valid", "invalid")
_FIELDS = ("argument", "premises", "conclusion", *TERMS)
# How the open model families spell their control tokens.
_CONTROL = re.compile(
    r"<[|｜][^<>\s]{1,40}>|</s>|</?think>|<(?:start|end)_of_turn>|<eos>|\[/?INST\]"
)


def require_plain(text: str, control: re.Pattern[str] = _CONTROL) -> None:
    """A tokenizer would read such text as the token itself, which could end the turn."""
    if token := control.search(text):
        raise UserError(
            f"A term, argument or template spells {token[0]}, a control token. Reword it."
        )


@dataclass(frozen=True)
class Prompt:
    """Fixed wording stands before the argument, where a prefix tree shares it between items."""

    name: str = "baseline"
    wording: int = 0
    template: str | None = None
    """A user's own text, in place of the packaged question."""
    notation: str = NATURAL
    answers: tuple[str, str] | None = None
    """The words for valid and invalid, in place of each language's own."""

    def __post_init__(self) -> None:
        require_choice("prompt", self.name, PROMPTS)
        wordings = range(len(languages()["en"]["prompt"]["wordings"]))
        require_choice("wording", str(self.wording), [str(i) for i in wordings])
        components(self.notation)
        if self.template is not None:
            fields = set(FIELD.findall(self.template))
            for field in fields:
                require_choice("template field", field, _FIELDS)
            if "argument" not in fields and not {"premises", "conclusion"} <= fields:
                raise UserError("A template needs {argument}, or {premises} and {conclusion}.")
            if not self.answers:
                require_own_labels(self.template)

    def labels(self, language: str) -> dict[str, list[str]]:
        """The spellings of each verdict, with no space before them."""
        if self.answers:
            return dict(zip(VERDICTS, map(spellings, self.answers), strict=True))
        return {verdict: list(languages()[language]["labels"][verdict]) for verdict in VERDICTS}

    def lead_in(self, language: str) -> str | None:
        """The start of a sentence that a label ends. The user's own answers would not fit it."""
        return None if self.answers else languages()[language]["prompt"].get("lead_in")

    def question(self, item: Item, *, completion: bool = False) -> Text:
        """A user's turn; or with `completion`, a text for a base model to continue."""
        language = languages()[item.language]
        words = language["prompt"]
        # What stands between the terms of the prior check is the language's comma.
        comma = FIELD.split(words["prior_check"])[2]
        fields: dict[str, Text | str] = {r: comma.join(ts) for r, ts in item.mentions.items()}
        fields["premises"], fields["conclusion"] = self._sides(item)
        fields["argument"] = item.as_written or fill(words["argument"], fields)

        reading = language["readings"][item.reading] if item.reading else ""
        if self.template is None:
            fields["manner"] = self._manner(item.language)
            template = f"{words['wordings'][self.wording]}{reading}{{manner}}\n\n{{argument}}"
        else:
            template = f"{reading}\n{self.template}".strip()
        if self.name == "prior-check":
            template = words["prior_check"] + template
        if self.name == "cot":
            template += "\n" + words["trigger"]
        elif completion and not template.endswith(words["answer"]):
            template += "\n" + words["answer"]
        if missing := set(FIELD.findall(template)) - set(fields):
            raise UserError(
                f"The prompt names the {min(missing)} term, which the item {item.id} lacks. Give "
                "its file the columns minor, middle and major, or use another prompt."
            )
        return fill(template, fields)

    def _manner(self, code: str) -> str:
        """The instruction that says how to answer."""
        language = languages()[code]
        manner: str = language["prompt"]["step_by_step" if self.name == "cot" else "one_word"]
        if not self.answers:
            return manner
        labels = [language["labels"][verdict][0] for verdict in VERDICTS]
        ours = dict(zip(labels, self.answers, strict=True))
        key = " (" + ", ".join(f"{label}: {word}" for label, word in ours.items()) + ")"
        if sentence := language["prompt"].get("answer_words"):
            key = fill(sentence, dict(zip(VERDICTS, self.answers, strict=True))).string
        longest_first = "|".join(map(re.escape, sorted(ours, key=len, reverse=True)))
        return key + re.sub(longest_first, lambda label: ours[label[0]], manner)

    def _sides(self, item: Item) -> tuple[Text, Text]:
        """A combination gives the premises, and the conclusion, in one notation and the next."""
        written = [item.sentences(notation) for notation in components(self.notation)]
        premises = (premise for sentences in written for premise in sentences[:-1])
        return joined(premises, "\n"), joined((sentences[-1] for sentences in written), "\n")

    def require_distinct(self, items: Iterable[Item]) -> None:
        """Refuse a notation that gives one text to items whose labels differ."""
        seen: dict[tuple[str, ...], Item] = {}
        for item in items if losses(self.notation) else ():
            text = (item.group, *(side.string for side in self._sides(item)))
            if (first := seen.setdefault(text, item)).labels != item.labels:
                raise UserError(
                    f"{self.notation} writes {first.id} and {item.id} alike, though their labels "
                    f"differ: it loses {losses(self.notation)}. Use another notation, or terms "
                    "from `darapti terms letters`."
                )


def label_space(language: str) -> str:
    """What stands between a label and the "Answer:" or the lead-in before it."""
    return languages()[language]["labels"]["space"]


def answer_cue(language: str) -> str:
    return languages()[language]["prompt"]["answer"]
