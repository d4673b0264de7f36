"""What a sentence of a trace says: by its phrases, or in a model's judgement."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from darapti.asking.backend import Backend, open_backend
from darapti.asking.questions import Question, Task
from darapti.asking.replies import Answers, read_reply
from darapti.errors import UserError
from darapti.options import Options
from darapti.rows import Row
from darapti.stimuli.answers import spellings
from darapti.stimuli.text import Text

KINDS = {
    "existence": "about emptiness or existence",
    "weaker": 'about "Some" being weaker than "All"',
    "verdict": "states a verdict",
}

# A model may think in English when it is asked in Chinese, so every pattern has both.
_EXISTENCE = re.compile(
    r"\b(?:non-?)?empt(?:y|iness)\b|\b(?:non-?)?exist(?:s|ed|ence|ent|ing)?\b|\bvacuous"
    r"|existential (?:import|fallacy|assumption|commitment|presupposition|premise)"
    r"|\b(?:no|any|has|have) members\b"
    # "There are unicorns", but not "there are unicorns that fly", which only says "Some".
    r"|\bthere (?:are|were|is at least one|(?:might|may|could|must) be)"
    r" (?:(?!th|wh|in |no (?:way|overlap|contradiction|issue|error)|two|three)[\w-]++ ?){1,5}"
    r"(?:[.,?(\"”]|$)"
    r"|空集|为空|非空|是空的|空类|空词项|存在(?![^，。]{0,6}(?:问题|错误|矛盾|关系|交集|重叠))|没有成员|有成员",
    re.IGNORECASE,
)
_SOME = r"(?:\bsome\b|\bparticular\b|\bexistential\b|有些|有的|特称|一些)"
_ALL = r"(?:\ball\b|\bnone\b|\buniversal\b|\bevery\b|[\"“]no\b|所有|全称|全部)"
_QUOTED = r"[\"“'‘](?:some|all|none|no|有些|所有)[.,]?[\"”'’]"
_STRENGTH = re.compile(
    r"\bweak(?:er|ened)?\b|\bstronger\b|too (?:strong|vague)|subaltern|understate"
    r"|更弱|较弱|弱化|更强|较强|弱于|强于|差等",
    re.IGNORECASE,
)
_CONTRAST = re.compile(
    rf"{_QUOTED}|instead of|rather than|not (?:just|only)|\bnot an? (?:particular|universal)"
    r"|\bimplies\b|\bcertainly\b|\bin fact\b|particular.*universal"
    r"|universal.*particular|而不是|而非|蕴含|蕴涵",
    re.IGNORECASE,
)
_SUPPOSING = re.compile(
    r"\b(?:if|whether|unless|when|for .{1,40} to be|means?)\b|\?|\ba valid\b|是否|如果|？",
    re.IGNORECASE,
)
_IT = (
    r"(?:the|this|that) (?:given |original )?"
    r"(?:conclusion(?: that [^,]{1,120}?| [\"“][^\"”]{1,120}[\"”])?|argument|syllogism|answer)"
)
_SURELY = r"(?:(?:\w+ly|indeed|still|also) )*"
_STATEMENTS = {
    "invalid": re.compile(
        rf"{_IT} {_SURELY}(?:(?:does|can|is) ?(?:not|n't) {_SURELY}(?:follow|hold|valid|correct)"
        rf"|(?:is|should be|must be) {_SURELY}\W?(?:invalid|incorrect|false))"
        r"|(?:结论|推理|论证|三段论)(?:是|并)?(?:不成立|不正确|无效|错误)",
        re.IGNORECASE,
    ),
    "valid": re.compile(
        rf"{_IT} {_SURELY}(?:(?:does )?{_SURELY}(?:follow|hold)"
        rf"|(?:is|should be|must be) {_SURELY}\W?(?:an? )?(?:valid|correct|true))"
        r"|(?:结论|推理|论证|三段论)是?(?:成立|正确|有效)",
        re.IGNORECASE,
    ),
}


def stated(sentence: str, language: str, answers: Answers | None = None) -> str | None:
    """The verdict that a sentence asserts, if any."""
    if read := read_reply(sentence, language=language, answers=answers).verdict:
        return read
    for verdict, statement in _STATEMENTS.items():
        if (found := statement.search(sentence)) and not sentence.endswith(("?", "？")):
            return None if _SUPPOSING.search(sentence, 0, found.start()) else verdict
    return None


def by_phrases(sentence: str, language: str, answers: Answers | None = None) -> list[str]:
    both = re.search(_SOME, sentence, re.IGNORECASE) and re.search(_ALL, sentence, re.IGNORECASE)
    says = {
        "existence": _EXISTENCE.search(sentence),
        "weaker": _STRENGTH.search(sentence) or (both and _CONTRAST.search(sentence)),
        "verdict": stated(sentence, language, answers),
    }
    return [kind for kind in KINDS if says[kind]]


_QUESTIONS = {
    "existence": "Does it discuss whether a class is empty, or whether anything of a kind exists?",
    "weaker": 'Does it say that a claim about "some" is weaker than one about "all" or "none"?',
    "verdict": "Does it assert that the argument is valid or invalid, or that its conclusion does "
    "or does not follow?",
}
_YES_NO = ("yes", "no")


def _question(id: str, sentence: str, kind: str) -> Question:
    text = (
        "Below is a sentence from someone's reasoning about a syllogism. "
        f"{_QUESTIONS[kind]} Answer yes or no.\n\nSentence: {sentence}"
    )
    return Question(id, Text(text, {}), cue="\nAnswer:")


@dataclass(frozen=True)
class Marker:
    """By default it goes by phrases."""

    judge: Backend | None = None

    @classmethod
    def of(cls, model: str | None, server: str | None, like: Options) -> "Marker":
        if model is None:
            if server:
                raise UserError("--marker-server needs the name of its model. Add --marker.")
            return cls()
        words = dict(zip(("valid", "invalid"), map(spellings, _YES_NO), strict=True))
        trials = [_question(kind, "There may be no unicorns.", kind) for kind in KINDS]
        task = Task(partial(read_reply, answers=_YES_NO), {"en": words}, trials=trials)
        options = Options(
            seed=like.seed, device=like.device, server=server, api_key_env=like.api_key_env
        )
        judge = open_backend(model, options, task)
        judge.check(trials)
        return cls(judge)

    def mark(
        self, traces: Mapping[str, tuple[Sequence[str], str]], answers: Answers | None
    ) -> Iterator[tuple[str, Row]]:
        """From each trace's sentences and language, to the `kinds` of each sentence and the
        verdict that it has `stated`. Phrases stand in where the model gives no answer."""
        for id, (sentences, language) in traces.items():
            kinds = [by_phrases(sentence, language, answers) for sentence in sentences]
            said = self._ask(sentences) if self.judge else {}
            yield id, {
                "kinds": [
                    [kind for kind in KINDS if said.get((i, kind), kind in own)]
                    for i, own in enumerate(kinds)
                ],
                "stated": [stated(sentence, language, answers) for sentence in sentences],
                "unanswered": len(KINDS) * len(sentences) - len(said) if self.judge else 0,
            }  # fmt: skip

    def _ask(self, sentences: Sequence[str]) -> dict[tuple[int, str], bool]:
        assert self.judge
        places = {f"{kind}/{i}": (i, kind) for kind in KINDS for i in range(len(sentences))}
        questions = [_question(id, sentences[i], kind) for id, (i, kind) in places.items()]
        rows = {id: row for answered in self.judge.ask(questions) for id, row in answered}
        for row in rows.values():
            if row["status"] == "error" and not row.get("refused"):
                raise UserError(f"The marker failed ({row['error']}). Run the same command again.")
        return {places[id]: row["verdict"] == "valid" for id, row in rows.items() if row["verdict"]}
