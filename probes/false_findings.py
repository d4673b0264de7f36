"""How often is a direction found where there should be none?

Each null run probes `existence` in a model that has no use for it, on 8 triplets that no other run
of that model sees, with a seed of its own. Run planted_twins.py first. Its modern twin is the
positive control: the same procedure has to find that one.
"""

from pathlib import Path

import cyclopts
import pandas as pd
import transformers

import darapti
from darapti.stimuli.triplets import balanced_sample, read_triplets

ITEMS = darapti.items(triplets=1, languages="en").dropna(subset="existence")
FORMS = ",".join((ITEMS.form + "+" + ITEMS.existence)[ITEMS.existence != "major"])


def random_weights(like: str, folder: Path) -> Path:
    if not folder.exists():
        transformers.set_seed(1234)
        config = transformers.AutoConfig.from_pretrained(like)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(like).save_pretrained(folder)
    return folder


def main(
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    modern: str = "modern-12-14",
    runs: tuple[int, int, int, int] = (8, 8, 4, 2),
    out: Path = Path("runs/twins"),
) -> None:
    """`runs` is how many of each: untaught, traditional, random weights and `modern`."""
    models = {
        "untaught": model,
        "traditional": out / "traditional",
        "random": random_weights(model, out / "random"),
        modern: out / modern,
    }
    triplets, rows = balanced_sample(read_triplets(), ["en"], None), []
    for (name, path), count in zip(models.items(), runs, strict=True):
        for run in range(count):
            terms = out / f"terms-{run}.csv"
            pd.DataFrame(triplets[8 * run : 8 * run + 8]).to_csv(terms, index=False)
            options = {"terms": terms, "forms": FORMS, "seed": len(rows), "contrasts": "existence"}
            options["positions"] = "existence-premise,conclusion,answer"
            found = darapti.probe(path, out=out / "nulls" / f"{name}-{run}", **options).contrasts
            figures = {key: found["existence"][key] for key in ("found", "auroc", "p", "reason")}
            rows.append({"model": name, "run": run, **figures})
    table = pd.DataFrame(rows)
    table.round(3).to_csv(out / "false_findings.csv", index=False)
    print(table.groupby("model", sort=False).found.agg(["sum", "count"]))


if __name__ == "__main__":
    cyclopts.run(main)
