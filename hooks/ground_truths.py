"""Make twins whose truth is known, test each, and write one table of what the reports say.

Every step resumes, and a twin that is already in `twins` is taken as it is. `only` picks twins by
the start of their names. Each takes over 10 minutes on 2 cores. `short` teaches and tests chains of
one and two premises alone, on one-word terms, which is quicker.
"""

import csv
from pathlib import Path

import cyclopts
import torch
import transformers

import darapti

NOUNS = Path(__file__).parents[1] / "probes/nouns.csv"
COLUMNS = (
    "twin", "items", "truth", "import_effect", "found", "found_layer", "used", "cause", "method",
    "rank", "position", "layer", "last_layer", "rescued", "removed", "broken_accepted", "carried",
    "restored", "patched_blocks", "met",
)  # fmt: skip


def random_weights(model, path):
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(model)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(path)
    transformers.AutoTokenizer.from_pretrained(model).save_pretrained(path)


def swapped(twin, out, options):
    """Probe a twin, and test the direction."""
    probed = darapti.probe(twin, contrasts="subject-exists", out=out / "probe", **options)
    contrast = probed.contrasts["subject-exists"]
    metrics = darapti.interchange(twin, direction=probed, out=out / "interchange").metrics
    return {key: metrics[key] for key in COLUMNS if key in metrics} | {
        "import_effect": probed.metrics["overall"]["import_effect"],
        "found": contrast["found"],
        "found_layer": contrast["layer"],
    }


def transplanted(earlier, later, out, options):
    metrics = darapti.interchange(earlier, source=later, out=out / "transplant", **options).metrics
    row = {key: metrics[key] for key in ("carried", "restored", "layer")}
    return row | {"import_effect": metrics["source"]["effect"]["value"]}


def patched_blocks(earlier, later, out, options):
    """Those at which patching from the later twin moves the earlier one's margin."""
    options = options | {"triplets": 1, "pairs": "crossed" if "forms" in options else None}
    patched = darapti.patch(earlier, source=later, out=out / "patch", **options)
    return patched.metrics.get("changed_blocks") or []


def heeds(row):
    return (row["import_effect"] or 0) > 50


def recovered(row, layer):
    flips = min(row["rescued"], row["removed"]) >= 90 and row["broken_accepted"] < 5
    near = max(abs(row[end] - layer) for end in ("layer", "last_layer")) <= 3
    return row["found"] and row["used"] and flips and near


def main(
    model: str = "HuggingFaceTB/SmolLM2-135M",
    layers: tuple[int, ...] = (13, 19, 24),
    seeds: tuple[int, ...] = (0, 1),
    switch: int = 12,
    blocks: tuple[int, int] = (14, 21),
    only: tuple[str, ...] = ("",),
    forms: str = "crossed:default",
    triplets: int = 12,
    steps: int | None = None,
    terms: Path | None = None,
    short: bool = False,
    twins: Path = Path("runs/truths/twins"),
    out: Path = Path("runs/truths"),
) -> None:
    shared = {"languages": "en", "terms": terms}
    if short:
        shared |= {"terms": terms or NOUNS, "forms": f"{forms}:chain1:chain2"}
        twins, out = twins / "short", out / "short"
    options = {"forms": forms, "triplets": triplets} | shared
    span = range(blocks[0], blocks[1] + 1)

    def made(name, start=model, **recipe):
        if not (twins / name / "training.json").exists():
            darapti.finetune(start, out=twins / name, steps=steps, **shared, **recipe)
        return twins / name

    def planted(name, layer, seed):
        row = swapped(made(name, logic="modern", plant=layer, seed=seed), out / name, options)
        return row | {"truth": f"found and used at layer {layer}", "met": recovered(row, layer)}

    def taught(name):
        row = swapped(made(name, logic="modern"), out / name, options)
        met = heeds(row) and (row["rescued"] > 50 or not row["used"])
        return row | {"truth": "heeds import; used only with a rescue", "met": met}

    def unused(name, twin):
        row = swapped(twin, out / name, options)
        return row | {"truth": "not used", "met": not row["used"]}

    def untrained(name):
        if not (twins / name / "tokenizer_config.json").exists():
            random_weights(model, twins / name)
        return unused(name, twins / name)

    def retaught():
        """The modern twin, taught traditional logic in a few blocks."""
        modern = made("modern", logic="modern")
        return made("retrained", modern, logic="traditional", blocks=list(span))

    def switched(name):
        pair = made(name, made("modern", logic="modern"), switch=switch)
        row = transplanted(pair / "traditional", pair / "modern", out / name, shared)
        return row | {"truth": "one vector carries the shift", "met": row["carried"]}

    def retrained(name):
        earlier, later = retaught(), made("modern", logic="modern")
        row = transplanted(earlier, later, out / name, shared)
        named = patched_blocks(earlier, later, out / name, shared)
        met = heeds(row) and not row["carried"] and bool(named) and set(named) <= set(span)
        truth = f"no vector carries the shift; blocks {blocks[0]} to {blocks[1]} do"
        return row | {"truth": truth, "patched_blocks": " ".join(map(str, named)), "met": met}

    tests = {
        f"planted-{layer}-{seed}": lambda name, at=(layer, seed): planted(name, *at)
        for layer in layers
        for seed in seeds
    } | {
        "modern": taught,
        "traditional": lambda name: unused(name, made(name, logic="traditional")),
        "retaught-traditional": lambda name: unused(name, retaught()),
        "untaught": lambda name: unused(name, model),
        "random": untrained,
        "switch": switched,
        "retrained": retrained,
    }
    table = out / "ground_truths.csv"
    lines = table.read_text(encoding="utf-8").splitlines() if table.exists() else []
    rows = {row["twin"]: row for row in csv.DictReader(lines)}
    for name, test in tests.items():
        if name.startswith(tuple(only)):
            row = {"twin": name, "items": "short" if short else "full", **test(name)}
            rows[name] = {k: round(v, 1) if isinstance(v, float) else v for k, v in row.items()}
            with table.open("w", newline="", encoding="utf-8") as stream:
                writer = csv.DictWriter(stream, COLUMNS, lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows.values())
            print(f"{name}: {row['truth']}: {'met' if row['met'] else 'MISSED'}")
    print(f"Table: {table}")


if __name__ == "__main__":
    cyclopts.run(main)
