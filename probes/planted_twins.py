"""Prove the probes on twins whose logic is known.

A small model is taught traditional logic. Its modern twins are retrained in a few blocks, or have
the variable planted at a layer. `subject-exists` must be found in a planted twin, from a little
below that layer on.
"""

from pathlib import Path

import cyclopts
import pandas as pd
import torch
from safetensors.torch import load_file

import darapti


def cosine_with_planted(run, model: Path) -> float | None:
    if not (plant := run.manifest.get("plant")):
        return None
    planted = load_file(model / "planted.safetensors")["direction"]
    place = {"site": plant["site"], "position": plant["position"]}
    return float(torch.dot(darapti.load_direction(run, **place).unit, planted.float()))


def main(
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    layers: tuple[int, ...] = (19,),
    plantings: tuple[str, ...] = ("12-14", "20-22"),
    steps: int | None = None,
    triplets: int = 12,
    out: Path = Path("runs/twins"),
) -> None:
    """`layers` are where a variable is planted, and `plantings` the blocks that are retrained."""

    def teach(start, name, **recipe):
        return darapti.finetune(start, languages="en", steps=steps, out=out / name, **recipe).path

    models = {"untaught": model, "traditional": teach(model, "traditional", logic="traditional")}
    for blocks in plantings:
        name = f"modern-{blocks}"
        models[name] = teach(models["traditional"], name, logic="modern", blocks=blocks)
    for layer in layers:
        models[f"planted-{layer}"] = teach(model, f"planted-{layer}", logic="modern", plant=layer)

    runs = {
        name: darapti.probe(path, languages="en", triplets=triplets, out=out / "probes" / name)
        for name, path in models.items()
    }
    print(darapti.compare(*runs.values(), out=out / "probes" / "comparison"))
    table = pd.DataFrame(
        {"model": name, "logic": run.metrics["overall"]["logic"]}
        | {key: run.contrasts["subject-exists"].get(key) for key in ("status", "layer", "auroc")}
        | {"cosine": cosine_with_planted(run, Path(models[name]))}
        for name, run in runs.items()
    )
    print(table.to_string(index=False))


if __name__ == "__main__":
    cyclopts.run(main)
