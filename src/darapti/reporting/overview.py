"""The opening of a page on checkpoints: one sentence, a row for each, and what to bear in mind."""

import math
from collections.abc import Callable, Sequence, Set
from itertools import combinations

from darapti.probing.records import HEADLINE, Pair
from darapti.reporting import disagreements, own_items, verdicts
from darapti.reporting.checkpoints import Checkpoint, main_contrast
from darapti.reporting.directions import Names, same_pairs
from darapti.reporting.sections import UNTESTED, Data, Overview, Section, filled, some

KEY = {
    "Does the task": "tells valid from invalid",
    "Logic, or rule": "what predicts its verdicts",
    "Import effect": "traditional 0, modern 100",
    "Represented": "a probe reads it",
    "Used": "swapping it changes verdicts",
    "Where": "layer, token",
}


def of_runs(
    runs: Sequence[Data], causal: Sequence[Data] = (), pairs: Sequence[Pair] = ()
) -> Overview:
    """Each run has its `name`, `manifest`, `metrics` and `probes`."""
    contrast = main_contrast(runs)
    everyone = [Checkpoint.of(run, contrast, causal) for run in runs]
    rows = filled([_row(checkpoint) for checkpoint in everyone])
    key = KEY if contrast == HEADLINE else KEY | {"Represented": f"a probe reads {contrast}"}
    sentence = _sentence(everyone, same_pairs(runs, pairs, contrast))
    return Overview(sentence, rows, key, _cautions(everyone), _figure(everyone))


def of_tests(sections: Sequence[Section]) -> Overview:
    """Causal runs that are compared with no run of answers."""
    own = [section.overview for section in sections if section.overview]
    rows = [{"Result": o.sentence, "Cautions": " ".join(o.cautions) or UNTESTED} for o in own]
    return Overview(f"{len(own)} causal tests, side by side.", filled(rows))


def _row(checkpoint: Checkpoint) -> Data:
    row = {"Checkpoint": checkpoint.label, "Does the task": checkpoint.task}
    row["Logic, or rule"] = checkpoint.logic
    if checkpoint.contrast is None:  # With no probe to speak of, there is room for the evidence.
        return {**row, **verdicts.evidence_cells(checkpoint.metrics)}
    causes = {"Represented": checkpoint.represented, "Used": checkpoint.used}
    return row | causes | {"Where": checkpoint.where}


def _figure(everyone: Sequence[Checkpoint]) -> str:
    first = everyone[0]
    probed = [c for c in everyone if c.result and "curves" in c.result]
    if len(everyone) == 1 and probed:
        return HEADLINE if "foil_shares" in (first.result or ()) else "layers"
    if probed:
        return "depth" if len(probed) > 1 else "layers"
    crossed = any(c.overall.get("import_effects") for c in everyone)
    if len(everyone) > 1:
        return "import-effects" if crossed else "acceptance"
    return "import-effect" if crossed else "own-items" if "own" in first.metrics else "forms"


def _sentence(everyone: Sequence[Checkpoint], same: Set[Names]) -> str:
    controls = [checkpoint for checkpoint in everyone if checkpoint.planted is not None]
    studied = [checkpoint for checkpoint in everyone if checkpoint.planted is None] or controls
    text = _of_one(studied[0]) if len(studied) == 1 else _of_many(studied, same)
    if studied is not controls and any(control.result for control in controls):
        whose = "the planted control" + ("s" if len(controls) > 1 else "")
        if not all(control.is_found for control in controls):
            return f"{text}; the probe missed a planted control."
        used = " and used" if all(control.is_used for control in controls) else ""
        return f"{text}; in {whose} it is found{used}."
    return f"{text}."


def _variable(checkpoint: Checkpoint) -> str:
    if checkpoint.contrast == HEADLINE and not checkpoint.is_own:
        import_named = "" if checkpoint.overall else " (existential import)"
        return f"whether the subject exists{import_named}"
    return f"`{checkpoint.contrast}`"


def _of_one(checkpoint: Checkpoint) -> str:
    metrics, result, variable = checkpoint.metrics, checkpoint.result, _variable(checkpoint)
    clauses = []
    if "own" in metrics and verdicts.has_verdicts(checkpoint.overall):
        clauses.append(own_items.clause(metrics["own"]))
    elif metrics:
        clauses.append(verdicts.clause(checkpoint.overall))
    if checkpoint.is_found:
        use = ", and uses that" if checkpoint.is_used else ", but is not shown to use that"
        clauses.append(f"represents {variable}{use if checkpoint.interchange else ''}")
    elif result and result["status"] == "none found":
        yet = ", yet its verdicts follow a swap of that" if checkpoint.is_used else ""
        clauses.append(f"shows no direction for {variable}{yet}")
    elif result:
        clauses.append(f"was probed for {variable}, but the probe cannot tell")
    return f"{checkpoint.name} {'; it '.join(clauses)}"


def _of_many(studied: Sequence[Checkpoint], same: Set[Names]) -> str:
    def count(holds: Callable[[Checkpoint], object]) -> int:
        return sum(bool(holds(checkpoint)) for checkpoint in studied)

    def follow(number: int) -> str:
        return f"{number} follow{'s' if number == 1 else ''}"

    modern = count(lambda c: c.overall.get("logic") == "modern")
    traditional = count(lambda c: c.overall.get("logic") == "traditional")
    clauses = []
    if modern and traditional:
        clauses.append(
            f"{follow(traditional)} traditional logic, which assumes existential import, and "
            f"{modern} modern logic, which does not"
        )
    elif modern:
        clauses.append(f"{follow(modern)} modern logic, which does not assume existential import")
    elif traditional:
        clauses.append(f"{follow(traditional)} traditional logic, which assumes existential import")
    elif asked := count(lambda c: c.overall):
        able = count(lambda c: c.task == "yes")
        who = "each" if able == asked else str(able or "none")
        who += f" of the {asked} that answered" if asked < len(studied) else ""
        can = f"{who} {'are' if 1 < able < asked else 'is'} shown to do the task"
        logic = f", {'but none' if able else 'or'} to follow either logic on existential import"
        clauses.append(can + ("" if all("own" in c.metrics for c in studied) else logic))
    if probed := [checkpoint for checkpoint in studied if checkpoint.result]:
        variable, found = _variable(probed[0]), count(lambda c: c.is_found)
        if found:
            used = f", and shown to be used in {count(lambda c: c.is_used) or 'none'}"
            tested = count(lambda c: c.is_found and c.interchange)
            pairs = set(combinations([c.name for c in studied if c.is_found], 2))
            alike = ", the same in each" if pairs and pairs <= same else ""
            clauses.append(
                f"a direction for {variable} is found in {found}{alike}{used if tested else ''}"
            )
        elif any(checkpoint.represented == "none found" for checkpoint in probed):
            swapped = count(lambda c: c.is_used)
            yet = f", yet verdicts follow a swap of that in {swapped}" if swapped else ""
            clauses.append(f"no direction for {variable} is found{yet}")
        else:
            clauses.append(f"the probe for {variable} cannot tell")
    weights = {(c.manifest.get("revision"), c.manifest.get("mode")) for c in studied}
    noun = "checkpoints" if len(weights) == len(studied) else "runs"
    return f"Of {len(studied)} {noun}, {'; '.join(clauses)}"


def _cautions(everyone: Sequence[Checkpoint]) -> list[str]:
    """One for each kind of doubt, the gravest first, however many checkpoints it is true of."""
    doubts: dict[str, Callable[[Checkpoint], object]] = {
        "Planted control, trained to have the direction: {}.": lambda c: c.planted is not None,
        "No verdicts, as the answer words held under half of the probability (try `--prefill` or "
        "`--generate`): {}.": lambda c: c.overall.get("cause") == "labels",
        "No reply could be read as a verdict: {}.": lambda c: (
            c.overall.get("cause") == "no-answers"
        ),
        "Thinking was skipped in over a tenth of the replies: {}.": lambda c: _often(
            c, c.overall.get("skipped_thinking")
        ),
        "The answer words held under half of the probability on over a tenth of the items: {}.": (
            lambda c: _often(c, c.overall.get("unsaid"))
        ),
        "Over a tenth of the replies gave no verdict, or a forced one: {}.": lambda c: _often(
            c,
            c.overall
            and c.overall["rows"] - c.overall["statuses"].get("ok", 0) + c.overall["forced"],
        ),
        "Run with edited activations: {}.": lambda c: c.manifest.get("edits"),
        "Only some layers were probed, so another may hold a direction: {}.": _is_partial,
        "AUROCs are too high, as the site was chosen on the test items: {}.": lambda c: (
            c.probes and "asked" not in c.probes
        ),
    }
    cautions = [
        text.format(some(names, "runs"))
        for text, holds in doubts.items()
        if (names := [checkpoint.name for checkpoint in everyone if holds(checkpoint)])
    ]
    return [
        *cautions,
        *disagreements.cautions(everyone),
        *_of_untold(everyone),
        *_of_power(everyone),
        *_of_contrasts(everyone),
    ]


def _is_partial(checkpoint: Checkpoint) -> bool:
    if not checkpoint.result or checkpoint.is_found:
        return False
    probed = {curve["layer"] for curve in checkpoint.result.get("curves", ())}
    return 0 < len(probed) < checkpoint.probes.get("layers", 0)


def _of_untold(everyone: Sequence[Checkpoint]) -> list[str]:
    """Why the probe cannot tell, in the first checkpoint of which that is so."""
    untold = [(c.name, c.result) for c in everyone if c.result and c.represented == "cannot tell"]
    return [f"The probe cannot tell in {name}: {own['reason']}." for name, own in untold[:1]]


def _of_power(everyone: Sequence[Checkpoint]) -> list[str]:
    """Found in one and not in another is no difference, if the other's search was too weak."""
    probed = [(c.name, c.result) for c in everyone if c.result and c.planted is None]
    sizes = [result.get("size") for _, result in probed if result["found"]]
    size = max(filter(None, sizes), default=math.inf)
    weak = [name for name, result in probed if (result.get("detection_limit") or 0) > size]
    missed = f"A direction as small as that found ({size:.2g}) could have been missed in"
    return [f"{missed} {some(weak, 'runs')}: add triplets."] if weak else []


def _often(checkpoint: Checkpoint, count: object) -> bool:
    overall = checkpoint.overall
    return (
        isinstance(count, int) and verdicts.has_verdicts(overall) and count > overall["rows"] / 10
    )


def _of_contrasts(everyone: Sequence[Checkpoint]) -> list[str]:
    main, notes = everyone[0].contrast, []
    if main != HEADLINE and any(c.is_found and not c.is_own for c in everyone):
        notes.append(f"Only `{HEADLINE}` can show that existential import is represented.")
    if any(c.is_found and c.is_own for c in everyone):
        notes.append(f"The direction may be for anything that goes with `{main}` in your items.")
    others = {
        f"`{name}`": None
        for checkpoint in everyone
        for name, result in checkpoint.probes.get("contrasts", {}).items()
        if result["found"] and name != main
    }
    if others:
        notes.append(f"Also found, and qualified in the report: {some([*others], 'contrasts')}.")
    return notes
