"""What a run on a user's own items shows."""

from functools import partial

from darapti.logic.propositions import LOGICS
from darapti.reporting.answer_charts import percentages
from darapti.reporting.sections import Chart, Data, Table, counted, estimate
from darapti.reporting.verdicts import best_account, figure_of, percent

_STANDARDS = {
    "label": "the file's labels",
    "traditional": "traditional logic",
    "modern": "modern logic",
}
_VALIDITY = {True: "valid", False: "invalid", None: "–"}


def _percent(share: Data) -> str:
    return percent(share["percent"], share["interval"])


def _cell(share: Data, *, signed: bool = False) -> str:
    return estimate(share["percent"], share["interval"], signed=signed)


def clause(own: Data) -> str:
    """What follows a model's name in the one sentence."""
    text = f"calls {own['accepted']['percent']:.0f}% of your arguments valid"
    if (contested := own["contested"])["items"]:
        text += f", and {contested['percent']:.0f}% of those that need existential import"
    return text


def findings(name: str, metrics: Data) -> list[str]:
    overall, own = metrics["overall"], metrics["own"]
    accepted = own["accepted"]
    sentences = [
        f"{name} calls {_percent(accepted)} of your arguments valid "
        f"({counted(accepted['items'], 'verdict')} in {counted(overall['triplets'], 'group')})."
    ]
    sentences += [
        f"It agrees with {_STANDARDS[standard]} on {_percent(share)} of {share['items']:,}."
        for standard, share in own["accuracy"].items()
    ] or ["They have no labels, and the prover cannot read them, so there is no accuracy."]
    if overall["competent"] is not None:
        shown = "tells" if overall["competent"] else "is not shown to tell"
        sentences.append(
            f"It {shown} the valid from the invalid (competence "
            f"{figure_of(overall, 'competence', 0)}, the gap between their acceptance)."
        )
    if (contested := own["contested"])["items"]:
        sentences.append(
            f"It accepts {_percent(contested)} of the {contested['items']:,} that need existential "
            "import. To name its logic takes the default items, which rule out shortcuts."
        )
    columns = [
        f"Where {column} is true it accepts {_percent(by['accepted']['true'])}, and where false "
        f"{_percent(by['accepted']['false'])}."
        for column, by in own["columns"].items()
        if by["accepted"]["difference"]["percent"] is not None
    ]
    paragraphs = [" ".join(sentences), " ".join(columns), best_account(overall)]
    return [text for text in paragraphs if text]


def disagreements(own: Data) -> tuple[str, Table]:
    """They are facts about the file, and stand whatever the model did."""
    listed = own["disagreements"]
    both = sum(entry["traditional"] == entry["modern"] for entry in listed)
    ids = ", ".join(entry["id"] for entry in listed[:5]) + (", ..." if len(listed) > 5 else "")
    text = (
        f"The prover disagrees with the file's label on {counted(len(listed), 'item')}: {both:,} "
        f"in both logics, and {len(listed) - both:,} in one ({ids}). The table `disagreements` "
        "lists them."
    )
    rows = [
        {"Id": entry["id"], "Argument": entry["argument"]}
        | {key.capitalize(): _VALIDITY[entry[key]] for key in ("label", *LOGICS)}
        for entry in listed
    ]
    table = Table("disagreements", "Items whose label is not that of both logics.", rows)
    return (text if listed else ""), table


def chart(own: Data) -> Chart:
    shares = {"accepted: all": own["accepted"], "accepted: needs import": own["contested"]}
    for column, by in own["columns"].items():
        shares |= {f"accepted: {column} {side}": by["accepted"][side] for side in ("true", "false")}
    shares |= {f"right by {_STANDARDS[name]}": share for name, share in own["accuracy"].items()}
    asked = {name: share for name, share in shares.items() if share["items"]}
    caption = "Its verdicts on your items, with 95% intervals over groups."
    return Chart("own-items", caption, partial(percentages, asked))


def tables(own: Data) -> list[Table]:
    accuracy = [
        {"By": _STANDARDS[standard], "Items": share["items"], "Accuracy": _cell(share)}
        for standard, share in own["accuracy"].items()
    ]
    columns = [
        {"Column": column, "Percentage": heading}
        | {side.capitalize(): _cell(s, signed=side == "difference") for side, s in by[key].items()}
        for column, by in own["columns"].items()
        for key, heading in (("accepted", "accepted"), ("accuracy", "right by the file's label"))
        if by[key]["difference"]["items"]
    ]
    return [
        Table(
            "accuracy",
            "Accuracy in percent, with 95% intervals over groups. No verdict counts as wrong.",
            accuracy,
        ),
        Table("columns", "By each true-or-false column of the file.", columns),
    ]
