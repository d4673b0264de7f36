"""What the report of a causal test says of the rows that support no finding, and of a control."""

from darapti.causal.records import Support
from darapti.reporting.sections import Data, counted, number

FEW_LABELS = (
    "The answer words held under half of the probability: try `--prefill`, `--answers` or "
    "`--generate`."
)


def planted(manifest: Data) -> list[str]:
    if not (plant := manifest.get("plant")):
        return []
    return [f"This is a planted control, trained to have the direction at layer {plant['layer']}."]


def unsupported(title: str, metrics: Support) -> str | None:
    if metrics.get("supported", True):
        return None
    return (
        f"{title} has no finding: the answer words hold {number(metrics['label_probability'])}% of "
        "the probability, so their margins are not what the model would say. Lead in to them with "
        "--prefill, name its own words with --answers, or use --generate."
    )


def caveats(manifest: Data, metrics: Support, noun: str) -> list[str]:
    sentences = []
    if count := metrics.get("off_labels"):
        sentences.append(
            f"Set aside: {counted(count, noun)} on which the answer words hold under half of the "
            "probability."
        )
    if count := metrics.get("no_thinking"):
        sentences.append(f"Set aside: {counted(count, noun)} on which the model did not think.")
    if metrics.get("used_without_thinking"):
        sentences.append(f"The model thought on no {noun}, so this says nothing of its thinking.")
    if manifest["thinking"] == "replay" and metrics.get("label_probability") is None:
        sentences.append(
            "This run did not record the probability on the answer words, and holds only if that "
            "was over a half."
        )
    return sentences
