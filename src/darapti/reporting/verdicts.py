"""A run's answers in plain words: the logic or the rule, the evidence, and how it was asked."""

from collections.abc import Sequence

from darapti.behaviour.figures import LEAST_COMPETENCE
from darapti.behaviour.rungs import RUNGS
from darapti.logic.propositions import LOGICS
from darapti.reporting.sections import UNTESTED, Data, counted, estimate, listing, number

# A rule that predicts fewer of the verdicts than this, in percent, describes the model poorly.
_GOOD_ACCOUNT = 75
# In points: how much better a rule must do in one cell, or on one kind of item, to be named.
_CELL_GAIN, _ITEMS_GAIN = 10, 3
_RULE_WORDS = 14
_REACHES = {
    "one premise": "inferences from one premise",
    "syllogisms": "plain syllogisms",
    "existence pairs": "syllogisms with an existence premise",
    "crossed items": "crossed items on chains of one or two premises",
    "longer chains": "crossed items on chains of three or four premises",
}


def has_verdicts(summary: Data) -> bool:
    """Whether any are the model's own. If not, no finding or figure is drawn from it."""
    return summary["cause"] not in ("labels", "no-answers")


def figure_of(summary: Data, name: str, digits: int = 1) -> str:
    return estimate(summary[name], summary["intervals"].get(name), digits)


def percent(value: float | None, interval: Sequence[float] | None) -> str:
    """Such as 93% [90, 96]."""
    share, space, bounds = estimate(value, interval, 0).partition(" ")
    return f"{share}%{space}{bounds}"


def _lacks_grasp(overall: Data) -> bool:
    """As against a sample that is too small to show any."""
    return overall["intervals"]["competence"][1] < 2 * LEAST_COMPETENCE


def task_cell(overall: Data) -> str:
    if not has_verdicts(overall):
        return "no verdicts"
    if overall["logic"]:
        return "yes"
    if overall["competent"] is None:
        failed = all(rungs["crossed items"] == "failed" for rungs in overall["rungs"].values())
        return "not shown" if failed else "cannot tell"
    return "yes" if overall["competent"] else "no" if _lacks_grasp(overall) else "not shown"


def logic_cell(overall: Data) -> str:
    """The logic that it is shown to follow, or else the best account and what that predicts."""
    if overall["logic"]:
        return f"{overall['logic']} logic"
    if not (has_verdicts(overall) and overall["rules"]):
        return UNTESTED
    best = overall["rules"][0]
    if best["agreement"] < _GOOD_ACCOUNT:
        return "none fits"
    if best["source"] == "logic":
        text = f"unproven, nearest {best['name']}"
    elif best["source"] == "constant" and best["agreement"] < 99.5:
        text = best["rule"].replace("always", "mostly")
    elif len(best["rule"].split()) <= _RULE_WORDS:
        text = best["rule"]
    else:
        text = (
            "a learned rule" if best["source"] in ("learned", "mixed") else f"{best['name']} rule"
        )
    return f"{text} ({number(best['agreement'], 0)}%)"


def evidence_cells(metrics: Data) -> Data:
    if not has_verdicts(overall := metrics["overall"]):
        return {}
    if "own" not in metrics:
        return {"Import effect": figure_of(overall, "import_effect", 0)}
    return {
        f"Right by {standard}": percent(share["percent"], share["interval"])
        for standard, share in metrics["own"]["accuracy"].items()
    }


def clause(overall: Data) -> str:
    """What follows a model's name in the one sentence."""
    if overall["logic"] == "modern":
        return "follows modern logic, which does not assume existential import"
    if overall["logic"] == "traditional":
        return "follows traditional logic, which assumes existential import"
    return {
        "no verdicts": "gave no verdicts, so it shows no view of existential import",
        "no": "cannot do the task, so it shows no view of existential import",
        "not shown": "is not shown to do the task, so it shows no view of existential import",
        "yes": "does the task, but is not shown to follow either logic on existential import",
        "cannot tell": "was asked too little to show a view of existential import",
    }[task_cell(overall)]


def findings(name: str, metrics: Data) -> list[str]:
    overall = metrics["overall"]
    accounts = f"{best_account(overall)} {_accounts_of_parts(metrics)}".strip()
    paragraphs = [f"{name} {_headline(overall)}", accounts, _evidence(metrics)]
    return [text for text in paragraphs if text]


def no_verdicts(name: str, overall: Data) -> str:
    if overall["cause"] == "labels":
        return (
            f"{name} gave no verdicts of its own, so nothing is shown about existential import. "
            f"The labels held only {number(overall['label_probability'])}% of its probability: it "
            "would mostly have said something else. Run it again into a new folder, with "
            "`--prefill` or `--generate`."
        )
    return (
        f"{name} gave no answers that could be read as a verdict, so nothing is shown about "
        "existential import. Read its replies, or try `--examples`, `--prefill` or `--answers`."
    )


def _headline(overall: Data) -> str:
    if overall["logic"] == "modern":
        return (
            "follows modern logic: it does not assume existential import, and concludes "
            f'"Some" only of what is known to exist. {_effect(overall)} {_reach(overall)}'
        )
    if overall["logic"] == "traditional":
        return (
            "follows traditional logic: it assumes existential import, that no term is empty. "
            f"{_effect(overall)} {_reach(overall)}"
        )
    if overall["competent"] is False:
        if _lacks_grasp(overall):
            return "shows no grasp of the task, so its answers show no view of existential import."
        return "is not shown to grasp the task, so its answers show no view of existential import."
    text = "is not shown to follow either logic on existential import"
    rejects = overall["competent"] and overall["nearest_logic"] == "modern"
    effect = overall["intervals"]["import_effect"]
    if rejects and overall["cause"] == "departs" and effect and effect[0] <= 0:
        text = (
            "rejects most forms that need existential import, but existence is not shown to be the "
            "reason"
        )
    parts = [f"{text}: {overall['reason']}.", _effect(overall), _reach(overall)]
    return " ".join(part for part in parts if part)


def _effect(overall: Data) -> str:
    if overall["import_effect"] is None:
        return ""
    return (
        f"Its import effect against the hardest foil is {figure_of(overall, 'import_effect', 0)}, "
        "where 0 means that existence makes no difference and 100 that it decides."
    )


def _reach(overall: Data) -> str:
    if not overall["reach"]:
        return ""
    logic = overall["logic"] or overall["nearest_logic"]
    failed = [rung for rung in RUNGS if overall["rungs"][logic][rung] == "failed"]
    limit = f", but not on {_REACHES[failed[0]]}" if failed else ""
    lead = "This holds" if overall["logic"] else f"Its answers fit {logic} logic"
    return f"{lead} up to {_REACHES[overall['reach']]}{limit}."


def _described(rule: Data) -> str:
    if rule["source"] == "logic":
        return f"{rule['name']} logic"
    if rule["source"] in ("learned", "mixed"):
        return f"a learned rule, “{rule['rule']}”"
    if rule["source"] == "constant":
        return f"a constant answer, {rule['rule']}"
    text = f"your rule {rule['name']}" if rule["source"] == "own" else str(rule["name"])
    return text if rule["rule"] == rule["name"] else f"{text}, “{rule['rule']}”"


def best_account(overall: Data) -> str:
    if not (rules := overall["rules"]):
        return ""
    best, *others = rules
    share = f"{percent(best['agreement'], best['interval'])} of {best['verdicts']:,} verdicts"
    if best["agreement"] < _GOOD_ACCOUNT:
        text = f"No rule accounts well for its answers. The best is {_described(best)}: {share}."
    else:
        text = f"The best account of its answers is {_described(best)}: it predicts {share}."
    if best["source"] == "logic":
        if rival := next((rule for rule in others if rule["source"] != "logic"), None):
            text += f" The best rival, at {number(rival['agreement'], 0)}%, is {_described(rival)}."
        return text
    logics = {rule["name"]: rule["agreement"] for rule in others if rule["source"] == "logic"}
    if logics:
        traditional, modern = (number(logics[logic], 0) for logic in LOGICS)
        text += f" Traditional logic predicts {traditional}%, and modern logic {modern}%."
    return text


def _in(cell: str) -> str:
    """`en+` and `en-`, in words."""
    subjects = {"+": "real", "-": "empty"}.get(cell[-1])
    return f"in {cell[:-1]} with {subjects} subjects" if subjects else f"in {cell}"


def _accounts_of_parts(metrics: Data) -> str:
    """Where a model does one thing in one language or on one kind of item, and not elsewhere."""
    if not (whole := metrics["overall"]["rules"]):
        return ""
    parts = [(_in(cell), own["rules"], _CELL_GAIN) for cell, own in metrics["cells"].items()]
    parts += [
        (f"on {items}", rules, _ITEMS_GAIN)
        for items, rules in metrics["rules_by_items"].items()
        if rules and rules[0]["name"] != whole[0]["name"]
    ]
    places: dict[str, list[str]] = {}
    for place, rules, gain in parts:
        if rules and rules[0]["agreement"] >= max(_GOOD_ACCOUNT, whole[0]["agreement"] + gain):
            share = f"{place} ({number(rules[0]['agreement'], 0)}%)"
            places.setdefault(_described(rules[0]), []).append(share)
    accounts = [f"{' and '.join(shares)} by {rule}" for rule, shares in places.items()]
    return f"Its answers are predicted better {'; '.join(accounts)}." if accounts else ""


def _evidence(metrics: Data) -> str:
    overall = metrics["overall"]
    if overall["competence"] is None:
        if overall["acc_t"] is None:
            return ""
        return (
            f"It scores Acc_t {number(overall['acc_t'])} and Acc_m {number(overall['acc_m'])}. "
            "Without verdicts on both valid forms and controls, that cannot tell a logic from a "
            "bias to one answer."
        )
    valid, control = (number(overall[f"accept_{kind}"], 0) for kind in ("valid", "control"))
    within = overall["competence_within_mood"] is not None
    mood = f"; within a mood {figure_of(overall, 'competence_within_mood', 0)}" if within else ""
    sentences = [
        f"Over {counted(overall['triplets'], 'triplet')} it accepts {valid}% of the syllogisms "
        f"valid in both logics and {control}% of the invalid controls (competence "
        f"{figure_of(overall, 'competence', 0)}{mood})."
    ]
    if overall["stance"] is not None:
        sentences.append(
            f"It accepts {number(overall['accept_contested'], 0)}% of those that need existential "
            f"import (stance {figure_of(overall, 'stance', 0)}, from 0 if they are treated as "
            "valid to 100 if as invalid)."
        )
    if not overall["competent"] and (auroc := overall["intervals"]["auroc"]) and auroc[0] > 0.5:
        sentences.append(
            f"Its margins do tell the two apart (AUROC {figure_of(overall, 'auroc', 2)}), though "
            "its verdicts hide that."
        )
    able = [_in(cell) for cell, s in metrics["cells"].items() if s["competent"] and has_verdicts(s)]
    if able and not overall["competent"]:
        sentences.append(
            f"It looks competent only {listing(able)}. Among {len(metrics['cells'])} such parts "
            "that can be chance: see their intervals, or add triplets."
        )
    return " ".join(sentences)


def conditions(overall: Data, manifest: Data) -> str:
    """How the model was asked, and which answers were left out."""
    ways: dict[str, list[str]] = {}
    for language, answering in (manifest.get("answering") or {}).items():
        ways.setdefault(_way(answering, overall), []).append(language)
    sentences = [
        f"In {', '.join(languages)}, {way}." if len(ways) > 1 else f"{way[0].upper()}{way[1:]}."
        for way, languages in ways.items()
    ]
    if has_verdicts(overall) and overall["unsaid_languages"]:
        sentences.append(
            f"In {', '.join(overall['unsaid_languages'])} the labels held under half of its "
            "probability, so those rows are left out. Ask again with `--prefill` or `--generate`."
        )
    if has_verdicts(overall) and overall["unsaid"]:
        sentences.append(
            f"In {counted(overall['unsaid'], 'item')} the labels held under half. Those count "
            "towards no logic, rule or figure from margins."
        )
    if unread := {status: n for status, n in overall["statuses"].items() if status != "ok"}:
        counts = ", ".join(f"{count:,} {status}" for status, count in sorted(unread.items()))
        sentences.append(
            f"Of {counted(overall['rows'], 'answer')}, some gave no verdict: {counts}."
        )
        if "error" in unread:
            sentences.append("An error is no answer, and is in no figure.")
    if overall["forced"]:
        sentences.append(
            f"{counted(overall['forced'], 'verdict')} had to be forced at the token budget."
        )
    if skipped := overall["skipped_thinking"]:
        if skipped == overall["rows"] - overall["statuses"].get("error", 0):
            sentences.append(
                "It skipped the thinking in every reply: none of this is about thinking."
            )
        else:
            sentences.append(
                f"It skipped the thinking in {skipped:,} of {overall['rows']:,} replies, which are "
                "left out of every figure."
            )
    return " ".join(sentences)


def _way(answering: Data, overall: Data) -> str:
    share = answering.get("label_probability") or overall["label_probability"]
    held = f"{number(share, 0)}% of its probability"
    if answering["way"] == "scored":
        return f"the labels were scored, and held {held}"
    if answering["way"] == "prefilled":
        return f"the labels were scored after the prefill “{answering['prefill']}”, and held {held}"
    if answering["way"] == "generated":
        return "its replies were generated and read"
    return f"the labels held only {held}, and sample replies gave no verdict either"
