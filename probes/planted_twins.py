"""Prove the probes on a shift whose place is known.

A small model is taught traditional logic. From it, modern twins are made that differ in three
blocks alone. `existence` should be found in those, from about those blocks on, and nowhere else.
"""

from pathlib import Path

import cyclopts
import pandas as pd

import darapti


def main(
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    plantings: tuple[str, ...] = ("12-14", "20-22"),
    steps: int = 200,
    triplets: int = 16,
    out: Path = Path("runs/twins"),
) -> None:
    taught = {"languages": "en", "steps": steps}
    traditional = darapti.finetune(model, logic="traditional", out=out / "traditional", **taught)
    models = {"untaught": model, "traditional": traditional.path}
    for blocks in plantings:
        name = f"modern-{blocks}"
        recipe = {"logic": "modern", "blocks": blocks, "learning_rate": 3e-4}
        models[name] = darapti.finetune(traditional.path, out=out / name, **recipe, **taught).path

    runs = {
        name: darapti.probe(path, languages="en", triplets=triplets, out=out / "probes" / name)
        for name, path in models.items()
    }
    print(darapti.compare(*runs.values(), out=out / "probes" / "comparison"))
    table = pd.DataFrame(
        {"model": name, "logic": run.metrics["overall"]["logic"]}
        | {
            key: run.contrasts["existence"].get(key)
            for key in ("found", "auroc", "p", "onset", "decodable")
        }
        for name, run in runs.items()
    )
    print(table.to_string(index=False))


if __name__ == "__main__":
    cyclopts.run(main)
