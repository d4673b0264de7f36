"""Read the verdict in a model's reply, in English or Chinese.

Drop the thinking and the markup, stop at any next question, weigh each use of "valid" or
"invalid" as a claim, and let the weightiest claims decide. Only known ways of asserting a verdict
count, so strange wording reads as `unclear`. Every pattern repeats a bounded number of times or
scans its text once, which keeps the time linear.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from darapti.asking import phrases
from darapti.asking.thinking import split_reply
from darapti.asking.words import reader_of

Verdict = Literal["valid", "invalid"]
Status = Literal["ok", "unclear", "truncated", "error"]
Answers = tuple[str, str]
"""The user's own words for valid and invalid, such as yes and no."""


@dataclass(frozen=True)
class Reading:
    """What a reply says. There is a verdict exactly when the status is `ok`."""

    verdict: Verdict | None
    status: Status


class _Weight(IntEnum):
    ASIDE = 0  # "it would be valid if", "a valid syllogism needs": never a verdict
    QUALIFIED = 1  # "in modern logic it is invalid"
    STATED = 2  # "the syllogism is invalid"
    BARE = 3  # "Invalid."
    LABELLED = 4  # "Answer: invalid"
    FINAL = 5  # "Final answer: invalid"


@dataclass(frozen=True)
class _Claim:
    verdict: Verdict | None  # None expresses doubt
    weight: _Weight


def _any(english: str, chinese: str) -> re.Pattern[str]:
    """Match whole English words or Chinese phrases, which have no spaces round them."""
    return re.compile(rf"(?<![a-z])(?:{english})(?![a-z])|{chinese}")


_CHARACTERS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "無論證這個並為結終問題邏輯傳統現設則確斷屬於該當們認說對嗎來從謬誤綜雖錯決會。’–",
    "无论证这个并为结终问题逻辑传统现设则确断属于该当们认说对吗来从谬误综虽错决会.'—",
)
# Applied in order: strip the markup, then spell each turn of phrase one way.
_REWRITES = [
    (r"~~[^~\n]{1,80}~~", ""),
    (r"_{4,}", "blank"),
    (r"\\boxed|<(?:final_)?(?:answer|verdict)>", " answer: "),
    (r"<\|im_start\|>|<\|endoftext\|>", "\nuser: "),
    (r"</?[a-z_|]{1,20}>|\\n", "\n"),
    (r"\\[a-z]+|\\[()]|(?<![a-z])'|'(?![a-z])|[^\w\n.,:;!?()/'=—≠❌-]|_", " "),
    (r" +", " "),
    (r" ?\n[ \n-]*", "\n"),
    (r"(?<=[一-鿿]) | (?=[一-鿿:,])", ""),
    (r"\bcan(?:no|')t\b", "can not"),
    (r"n't\b", " not"),
    (r"\b(it|that|this one)'s\b", r"\1 is"),
    (r"\b(this one|syllogism|argument), (however|though|therefore|then), is", r"\2, \1 is"),
    (r"\bi do not (?:think|believe) (?:that )?(it|this|th(?:e|is) \w{1,9}) is", r"\1 is not"),
    (r",? (?:but|though) (?=only (?:if|when|in|under))|,?但(?=只有|仅当|前提是)", " "),
    (r"\bwhile ([^,.\n]{1,80}),", r"though \1;"),
    (r"(answer|verdict|答案|回答)( is|是|为)?:?\n", r"\1: "),
    # Naming both options, as the question does, chooses neither.
    (r"(?:in)?valid,? ?(?:or|nor|/|vs\.?) ?(?:answer: )?(?:in|not )?valid", "validity"),
    (r"[有无]效的?,?(?:还是|或者?是?|/|与|和)(?:答案:)?[有无]效|有效与否|是不是有效", "有效性"),
]
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*")
_CLAUSE_BREAK = _any(
    "but|however|(?:al)?though|whereas|because|since|so|therefore|thus|hence",
    ";|但是?|然而|不过|因为|所以|因此|故|而是|[(—](?= ?(?:it |(?:in)?valid ))",
)
_WORD = re.compile(r"((?<![a-z])(?:in)?valid(?![a-z])|[有无]效(?![性地]))")

# The words that may lead up to "valid" or "invalid" in an assertion, and those that may follow.
_FILLER = (
    r"(?:(?:not|an?|also|still|indeed|actually|therefore|thus|in fact|considered|clearly|perfectly"
    r"|deemed|(?:logic|form|deductive|technic|structur|tradition|classic|uncondition)(?:al)?ly"
    r"|definitely|certainly|simply|completely|well-known|classic|standard|known),? ?"
    r"|在?(?:逻辑|形式|结构)上?|并?[不非]|[是为也仍然都就]|属于|一[个种]|确实|显然|完全|依然){0,6}$"
)
_NOUN = r"(?:syllogism|argument|inference|reasoning|conclusion|deduction|form|mood|structure)"
_CHINESE_NOUN = r"(?:三段论|论证|推理|推论|结论|形式|式)"
_LABEL = re.compile(
    r"(?:(?:answer|verdict|result|judge?ment|validity|conclusion(?=:)|one word"
    r"|\bi(?: would|'d| will|'ll)? (?:say|go with|choose))(?: is| would be| should be)?[: —-]{1,4}"
    r"|(?:答案|回答|答|判断|判定|结果)(?:应该?)?[是为:]{1,2}|结论:) ?"
    rf"(?:(?:it|this|(?:the|this) {_NOUN}) is |(?:该|此|这个){_CHINESE_NOUN})?{_FILLER}"
)
_SUBJECT = rf"(?:it|this|that|this (?:particular )?(?:one|case)|the (?:one|above|logic)|{_NOUN})"
_OBJECT = rf"(?:it|this(?: one)?|(?:the|this) {_NOUN})"
_STATEMENT = re.compile(
    rf"(?:\b{_SUBJECT}(?: \([^()]{{1,30}}\)| [aeio]{{3}}-\d| itself| above| given| here"
    r"|,? (?:as|you|you've|you have) \w{1,9},?| provided| presented| in question| at hand)? "
    r"(?:is|remains|must be|turns out to be) "
    rf"|\bi(?:'d| would)? (?:believe|find|consider|judge|call) {_OBJECT} (?:to be )?"
    rf"|\b(?:mak(?:es|ing)|render(?:s|ing)) {_OBJECT} |\bwe have (?=an? )"
    rf"|(?:{_CHINESE_NOUN}|它|这一?个?)(?:本身)? ?(?:在[^,]{{1,16}}[中下])?){_FILLER}"
)
_BARE = re.compile(rf"[ ,(]{{0,3}}(?:(?:\d\)|yes|no|overall|是的|不)[ ,—-]{{1,3}})?{_FILLER}")
_LOOSE = re.compile(rf"(?:[,:(/—] ?|\bwhich is |\band (?:is )?|[中下]){_FILLER}")
_ENDING = re.compile(
    rf"的?(?: ?(?:categorical |logical |syllogistic |直言)?(?:{_NOUN}|one|{_CHINESE_NOUN}))?"
    r"(?: ?(?:$|[.,:;!(—)-])| (?:in|under|by|due|as|and|for|with|according|given|assuming|from"
    r"|regardless|even|despite|whether|here|known|called|traditionally|on)\b)"
)
_CHOICE = _any("final|my|i", "最终|我的")  # "in modern logic, my answer is" still chooses.
_NOT = _any("not", "不|非")

# Words that weaken the clause they stand in.
_SUPPOSED = _any(
    r"(?<!even )if|unless|when(?:ever)?|only|(?<!you )provided(?! is)|otherwise|suppose"
    "|as long as|iff",
    "如果|假如|若|只有|只要|除非|仅当|否则|才|的话|时[,.]|要使",
)
_TENTATIVE = _any(
    "maybe|perhaps|probably|possibly|at first|initial(?:ly)?|draft|guess|unlike|such as|example"
    r"|by contrast|in general|(?:premise|step) \d:|with (?:that|this|the (?:added|extra)) premise",
    "也许|或许|乍|初步|有人|例如|比如|一般来说|加上|添加|不认为",
)
_UNASSERTED = _any(
    "whether|might|may|could|seems?|appears?|looks?|tempting|thought|similar|means?|claims?|or"
    "|(?<!i )(?<!would )(?<!'d )says?|argue|people|check|determine|prove|assume|either"
    rf"|(?:an?|any|every|no|another|each) (?:\w{{1,12}} )?{_NOUN} (?:that |which )?is",
    "是否|可能|似乎|看似|看起来|好像|意味|不能[说认]|无法|任何|(?<!是)一个三段论",
)
_DENIED = _any("not|never|neither|nor|false|wrong|incorrect|doubt|hardly", "并非|不是|≠|❌")
_DENIED_AFTER = re.compile(
    r"的?[ :=,(—-]{0,3}(?:no|not|false|0|否|吗|吧)[ .,!)]*$|[^,]{0,9}(?:❌|是错)"
)
_LOGIC = _any(
    r"(?:tradition|classic)al(?:ly)?|aristot\w{1,9}|modern|boolean|(?:predicate|first-order) logic"
    r"|assuming|(?:with|without|under) (?:the )?(?:existential|assumption)",
    "传统|现代|亚里|亞里|布[尔爾]|古典|经典逻辑|谓词逻辑|假[设定]",
)

# Words that cast doubt on, or withdraw, what came before.
_CONTRAST = _any("but|however|(?:al)?though|not (?:in|under)", "但|然而|不过|则不")
_OBJECTION = _any(
    r"not (?:\w{1,12} )?follow|commits|but not (?:in|under)|fails|rejects?|depends|depending",
    "犯了|推不出|不能推出|不成立|则不|取决于",
)
_DOUBT = _any(
    r"(?:am|i'm) (?:not |un)sure|(?:not know|not sure)(?=\.|$)|^or maybe", "我不确定|我不知道"
)
_REVISION = _any(
    r"^(?:but |no, |oh,? |hmm,? )?wait|second thought|correction|i was wrong|scratch that"
    r"|that is (?:wrong|incorrect)|actually,? no|^actually(?=,? (?:it is )?(?:in|not )?valid)",
    "^等等|^不对|更正|我错了",
)

# The parts of a question, for telling a next question from a restatement of the first.
_QUESTION = re.compile(
    r"(?:(?:question|q|problem|exercise|user|human|问题|题目|问) ?\d{0,3} ?:|第.{1,3}题"
    r"|(?:question|example) \d|is (?:this|the following) (?:syllogism|argument) valid(?:ity|\?)"
    r"|do you think .{1,200} empty|.{0,20}三段论.{0,3}有效性\?)"
)
_PREMISES = re.compile(r"(?:premises?|大?前提) ?1?:")
_PROPOSITION = re.compile(
    r"[\d.) ]{0,4}(?:$|(?:premises?|conclusion|all|no|some|every|therefore, (?:all|no|some))\b"
    r"|[大小]?前提|结论|所有|没有|有些|有的|凡)"
)
_ANSWER = re.compile(r"(?:answer|a|答案|答) ?(?::|$)|(?:(?:in)?valid|[有无]效)\.?$")
_LEAD_IN = _any(r"let us|let's|let me|analy\w{1,5}|why|explanation|reasoning", ":$|分析|理由|解释")
_BUT_DOES_NOT_FOLLOW = re.compile(r"(?i)\b(?:but|however)\b[^.\n]{0,80}(?:not|n't) (?:\w+ )?follow")
_EMPTINESS = _any("empty|exists?", "空|存在")


def read_reply(
    reply: str, *, finished: bool = True, language: str = "en", answers: Answers | None = None
) -> Reading:
    """Read the answer to the first question; `finished=False` says the token budget ran out."""
    _, answer = split_reply(reply)
    if answer is None:
        return Reading(None, "truncated")
    if answers is None or [word.strip().lower() for word in answers] == ["valid", "invalid"]:
        return _read_usual(answer, language, finished=finished)
    reader = reader_of(*answers)
    if verdict := reader.before_next_question(answer):
        return Reading(verdict, "ok")
    # A model may keep to the usual words, or use both kinds, which must then agree.
    reused = {word.strip().lower() for word in answers} & {"valid", "invalid", "有效", "无效"}
    usual = _read_usual("" if reused else answer, language, finished=finished)
    if not finished or not (verdict := reader.decide(answer)):
        return usual
    denied = verdict == "valid" and _BUT_DOES_NOT_FOLLOW.search(answer)
    if denied or usual.verdict not in (None, verdict):
        return Reading(None, "unclear")
    return Reading(verdict, "ok")


def _read_usual(answer: str, language: str, *, finished: bool) -> Reading:
    if said := phrases.read(answer, language, finished=finished):
        return Reading(*said)
    text = answer.lower().translate(_CHARACTERS)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    sentences = [sentence.strip() for sentence in _SENTENCE.findall(text)]
    end, certain = _next_question(sentences)
    verdict = _decide(sentences[:end])
    if not certain and verdict != _decide(sentences):
        verdict = None
    if not finished and not (verdict and certain and end < len(sentences)):
        return Reading(None, "truncated")
    return Reading(verdict, "ok" if verdict else "unclear")


def _next_question(sentences: list[str]) -> tuple[int, bool]:
    """Find where a next question starts, and say if it surely is one and not a restatement."""
    answered = preamble = False
    for index, sentence in enumerate(sentences):
        asks, lists = _QUESTION.match(sentence), _PREMISES.match(sentence)
        if index and (asks or lists) and not _LEAD_IN.search(sentences[index - 1]):
            if asks and (answered or not preamble):
                return index, True
            if answered or not preamble:
                # A question goes from its premises straight to an answer; an explanation talks.
                rest = sentences[index:]
                after = next((s for s in rest if not _PROPOSITION.match(s)), "answer")
                if _ANSWER.match(after) or _QUESTION.match(after):
                    return index, True
                if answered and not any(_REVISION.search(s) or "final" in s for s in rest):
                    return index, False
                break
        preamble = preamble or bool(
            asks or lists or _LEAD_IN.search(sentence) or _EMPTINESS.search(sentence)
        )
        answered = answered or any(c.weight >= _Weight.STATED for c in _claims(sentence))
    return len(sentences), True


def _decide(sentences: list[str]) -> Verdict | None:
    """Return the verdict of the weightiest claims, unless a claim nearly as weighty disputes it."""
    claims: list[_Claim] = []
    logic = ""  # A sentence that names a logic but gives no verdict qualifies the next verdict.
    for sentence in sentences:
        if _REVISION.search(sentence):
            claims = []
        found = list(_claims(sentence, context=logic))
        logic = "" if found else sentence if _LOGIC.search(sentence) else logic
        claims += found
        if _DOUBT.search(sentence):
            claims.append(_Claim(None, _Weight.STATED))
        elif claims and claims[-1].verdict == "valid" and _OBJECTION.search(sentence):
            claims.append(_Claim(None, _Weight.QUALIFIED))
        elif claims and _CONTRAST.search(sentence):
            claims.append(_Claim(None, _Weight.ASIDE))
    top = max((claim.weight for claim in claims), default=_Weight.ASIDE)
    if top == _Weight.ASIDE:
        return None
    # A firm claim overrules what came before it; a qualified one overrules nothing.
    start = next(i for i, claim in enumerate(claims) if claim.weight == top)
    rivals = claims if top == _Weight.QUALIFIED else claims[start:]
    verdicts = {claim.verdict for claim in rivals if claim.weight >= min(top - 1, _Weight.STATED)}
    return verdicts.pop() if len(verdicts) == 1 else None


def _claims(sentence: str, *, context: str = "") -> Iterator[_Claim]:
    """Yield a claim for each "valid" or "invalid" in a sentence that is not a question."""
    if sentence.endswith("?") or not _WORD.search(sentence):
        return
    in_force = False  # An earlier clause has named a logic or made a supposition.
    for clause in _CLAUSE_BREAK.split(sentence):
        supposed = bool(_SUPPOSED.search(clause))
        pieces = _WORD.split(clause)
        both = len(set(pieces[1::2])) > 1  # "valid in one sense yet invalid in another"
        for before, word, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
            frame, weight = _frame(before)
            lead = before.removesuffix(frame).rpartition(",")[2]
            negations = len(_NOT.findall(frame)) + (word in ("invalid", "无效"))
            in_force = in_force or bool(_LOGIC.search(before))
            unasserted = _TENTATIVE.search(before) or _UNASSERTED.search(lead + frame)
            denied = _DENIED.search(lead) or _DENIED_AFTER.match(after)
            # A bare verdict takes its logic from a heading, but not from a full sentence.
            inherits = context and (weight < _Weight.BARE or not context.endswith("."))
            if supposed or unasserted or denied or not _ENDING.match(after):
                weight = _Weight.ASIDE
            elif weight >= _Weight.LABELLED and (not in_force or _CHOICE.search(before)):
                weight = _Weight.STATED if _LOGIC.search(after) else weight
            elif weight == _Weight.STATED and both:
                weight = _Weight.QUALIFIED
            elif in_force or inherits or _LOGIC.search(after):
                weight = min(weight, _Weight.QUALIFIED)
            yield _Claim("invalid" if negations % 2 else "valid", weight)
        in_force = in_force or supposed or bool(_LOGIC.search(clause))


def _frame(before: str) -> tuple[str, _Weight]:
    """Return the words that introduce a verdict, such as "it is not", and the weight they give."""
    near = before[-100:]
    if match := _LABEL.search(near):
        return match[0], _Weight.FINAL if re.search("final|最终", near) else _Weight.LABELLED
    if match := _STATEMENT.search(near):
        return match[0], _Weight.STATED
    if _BARE.match(before):
        return re.sub("^不,", "", before), _Weight.BARE
    if match := _LOOSE.search(near):
        return match[0], _Weight.QUALIFIED
    return "", _Weight.ASIDE
