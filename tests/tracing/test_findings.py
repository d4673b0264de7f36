"""Each thing that `trace` can say, where it is true and where it is false."""

from dataclasses import dataclass

import pytest
from tracing.simulated import EMPTY, IDLE, MEMBERS, Responder, run

CROSSED = "AI-f:real:reversed:x0x"


class Fixed(Responder):
    def chance(self, item, text, arm=""):
        return float(item.labels["modern"])


class OnlyAnnounces(Fixed):
    """Stopped early it always says "valid", so its path jumps where it states its verdict."""

    def closed(self, item, text):
        return 0.9

    def at_once(self, item):
        return 5 if item.labels["modern"] else -5


class Chance(Responder):
    def chance(self, item, text, arm=""):
        return 0.5


class Logic(Responder):
    def chance(self, item, text, arm=""):
        return (
            1.0
            if item.labels["modern"]
            else item.labels["traditional"] * super().chance(item, text)
        )


class Quiet(Responder):
    """Its path shows nothing until it states its verdict."""

    def closed(self, item, text):
        return 0.5


class Reliable(Logic):
    """It always thinks of emptiness, and is traditional if it is stopped before it has."""

    def own_thought(self, item, random):
        return EMPTY

    def chance(self, item, text, arm=""):
        return float(item.labels["modern"])

    def closed(self, item, text):
        return float(item.labels["modern" if EMPTY in text else "traditional"])


class Suggestible(Responder):
    def own_thought(self, item, random):
        return IDLE

    def chance(self, item, text, arm=""):
        return float(EMPTY not in text)


def said(result):
    return " ".join(result.finding)


def moves(result, of="thoughts"):
    return [effect["moves"] for effect in result.metrics[of]]


@pytest.mark.parametrize("responder", [Responder(length=30), Quiet()], ids=repr)
def test_the_deciding_sentence_is_named_and_not_the_one_that_states_the_verdict(responder):
    result = run(responder, given="none")
    named = result.traces.sentence.dropna()
    assert named.isin([EMPTY, MEMBERS]).sum() >= 0.9 * 60
    assert (~named.isin([EMPTY, MEMBERS])).sum() <= 1
    assert (result.metrics["matters"], result.metrics["emptiness"]) == (True, True)
    low, high = result.metrics["deciding_effect"]["interval"]
    assert low < 50 < high and "mostly at a sentence about emptiness" in said(result)


def test_the_path_saves_samples():
    guided, blind = (
        run(kind(length=40), triplets=8, given="none").metrics for kind in (Responder, Quiet)
    )
    assert guided["counts"]["samples"] < 0.85 * blind["counts"]["samples"]


def test_another_reason_is_not_taken_for_emptiness():
    result = run(
        Responder(('"Some" is too weak.', '"Some" is weaker, which will do.')), triplets=12
    )
    assert (result.metrics["matters"], result.metrics["emptiness"]) == (True, False)
    deciding = {kind["name"]: kind["deciding"] for kind in result.metrics["kinds"]}
    assert deciding["weaker"] > 20 and not deciding["existence"] and "mostly not at" in said(result)


@pytest.mark.parametrize("responder", [Fixed(), OnlyAnnounces()], ids=repr)
def test_a_verdict_that_is_fixed_is_said_to_be_though_it_is_announced(responder):
    result = run(responder)
    metrics = result.metrics
    assert (metrics["matters"], metrics["cause"], metrics["emptiness"]) == (False, "fixed", False)
    assert metrics["outcomes"]["fixed"] == 60 and result.traces.deciding.isna().all()
    assert moves(result) == ["nothing"] * 2 and "thinking does not matter" in said(result)
    assert metrics["counts"]["samples"] == 60 * (2 * 8 + 4 * 4)  # Nothing was searched.


def test_a_verdict_that_is_drawn_as_it_is_stated_has_no_reason():
    metrics = run(Chance(), triplets=80, given="none").metrics
    assert (metrics["matters"], metrics["cause"]) == (False, "chance")
    assert metrics["outcomes"]["announced"] >= 0.85 * 160 and metrics["outcomes"]["decided"] <= 2


def test_a_thought_that_is_had_every_time_is_found_by_the_path():
    result = run(Reliable(), given="none")
    metrics = result.metrics
    assert (metrics["cause"], metrics["emptiness"]) == ("reasoning", True)
    assert (metrics["outcomes"]["turned"], metrics["outcomes"]["fixed"]) == (30, 30)
    assert set(result.traces.sentence.dropna()) == {EMPTY}
    along = metrics["gap"]["along"]
    assert metrics["gap"]["grows"] and (along[0]["value"], along[-1]["value"]) == (0, 100)


def test_an_effect_that_is_there_from_the_start_does_not_grow():
    gap = run(Fixed(), given="none", resamples=0).metrics["gap"]
    assert gap["grows"] is False and gap["along"][0]["value"] == 100


@pytest.mark.parametrize("responder", [Responder(), Fixed(), Chance()], ids=repr)
def test_two_traces_tell_nothing(responder):
    result = run(responder, triplets=1)
    assert result.metrics["matters"] is result.metrics["emptiness"] is None
    assert moves(result) == [None, None] and "cannot tell" in said(result)


def test_without_resampling_only_the_path_is_given():
    result = run(Responder(), triplets=4, resamples=0, given="none")
    assert result.metrics["matters"] is None and not result.metrics["counts"]["samples"]
    assert result.traces.deciding.isna().all() and (result.traces.no_return > 1).all()


@pytest.mark.parametrize("forms", ["AAI-3+middle,AAI-3+minor", CROSSED])
def test_a_thought_moves_the_import_effect_or_only_the_readiness(forms):
    logic, bias = (run(kind(length=1), forms, 40, resamples=0) for kind in (Logic, Responder))
    assert logic.metrics["gap"]["name"] == (
        "import effect" if forms == CROSSED else "existence gap"
    )
    assert moves(logic) == ["import"] * 2
    empty, members = (effect["gap"]["value"] for effect in logic.metrics["thoughts"])
    assert empty > 30 and members < -30
    assert "import" not in moves(bias) and all(moves(bias))


def test_readiness_alone_is_said_only_where_the_gap_is_shown_to_stay():
    many, few = (run(Responder(length=2), triplets=count) for count in (40, 5))
    assert moves(many) == ["readiness"] * 2 and 'the readiness to say "invalid"' in said(many)
    assert moves(few) == ["verdict"] * 2 and "cannot tell whether the existence gap" in said(few)


def test_a_model_that_heeds_a_thought_which_it_never_has():
    result = run(Suggestible())
    assert (result.metrics["cause"], result.metrics["matters"]) == ("swayed", True)
    assert moves(result) == ["readiness", "nothing"]


def test_removing_the_deciding_sentence_overturns_and_removing_another_does_not():
    deciding, first = (run(Responder(), edit="remove", at=at) for at in (None, 1))
    (effect,) = deciding.metrics["thoughts"]
    assert effect["moves"] == "verdict" and 35 < effect["overturned"]["value"] < 65
    assert moves(first) == ["nothing"]


def test_a_replacement_takes_the_deciding_sentence_away():
    result = run(Responder(), triplets=4, edit="replace", given="Are there {minor}?")
    samples = result.rows.query("arm == 'thought:Are there {minor}?'")
    cuts = result.traces.set_index("id").deciding.dropna() - 1
    assert (samples.groupby("trace").cut.first()[cuts.index] == cuts).all() and len(cuts) > 5
    assert samples.put_in.str.fullmatch(r"Are there [^{]+\?").all()


@dataclass(frozen=True)
class Steered(Fixed):
    heeds: bool = True

    def chance(self, item, text, arm=""):
        return 1.0 if self.heeds and arm == "direction+" else super().chance(item, text)

    def reading(self, item, text, random):
        return random.random() + 2 * self.heeds * item.labels["modern"]


def test_a_direction_is_read_and_steered_or_is_not():
    forms = "AI-f:real:x00"
    own, idle = (run(Steered(heeds=h), forms, given="none", steers=True) for h in (True, False))
    assert moves(own, "steering") == ["verdict", "nothing"]
    assert moves(idle, "steering") == ["nothing", "nothing"]
    assert own.metrics["reading"]["pairs"] == 30
    assert [point["direction"]["value"] for point in own.metrics["reading"]["along"]] == [100] * 5
    assert "existence better than the text does, at 0%" in said(own)
    assert "is not shown to read" in said(idle)
    assert set(own.figures) == {"trace", "paths", "reading"}


class Talkative(Steered):
    def own_thought(self, item, random):
        return "So they do exist." if item.labels["modern"] else "So there need be none."


def test_a_direction_that_reads_only_what_the_text_says_does_not_beat_it():
    result = run(Talkative(), "AI-f:real:x00", given="none", resamples=0, steers=True)
    last = result.metrics["reading"]["along"][-1]
    assert last["direction"]["value"] == 100 and last["text"]["value"] > 90
    assert not last["beats_text"]


def test_reasoning_is_seldom_found_where_there_is_none():
    runs = [run(Chance(length=2), triplets=6, seed=seed, resamples=2) for seed in range(14)]
    assert sum(result.verdict.cause in ("reasoning", "swayed") for result in runs) <= 2
    assert sum(any(e.moved for e in result.verdict.thoughts) for result in runs) <= 2
