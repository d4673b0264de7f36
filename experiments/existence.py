"""Do released models represent existential import, do they use it, and what does thinking change?

python experiments/existence.py --only smollm3-3b-told

results/plan.md has the plan. Every step resumes, and `only` picks steps by part of their names:
FAMILY-search; and for a model that thinks FAMILY-read, FAMILY-instruct-read, FAMILY-modes,
FAMILY-{plain,told}-{instruct,thinking} and FAMILY-shifts.
"""

import shutil
from functools import partial
from itertools import product
from pathlib import Path

import cyclopts

import darapti

THINKERS = {
    "smollm3-3b": "HuggingFaceTB/SmolLM3-3B",
    "granite-2b": "ibm-granite/granite-3.3-2b-instruct",
}
FAMILIES = {
    **{family: f"{model}:instruct" for family, model in THINKERS.items()},
    "olmo-1b": "allenai/OLMo-2-0425-1B-Instruct",
    **{f"smollm2-{size}": f"smollm2-{size}" for size in ("1.7b", "360m", "135m")},
}
TOLD = """Is this argument valid or invalid? A class may be empty: "All A are B" does not say that \
there are any A. Answer with one word.

{argument}"""
SHORT = "crossed:default:chain1:chain2"
CONTRAST = "subject-exists"


def fresh_terms(out):
    """The benchmark's last half, which shares no term with the first: whole, and by emptiness."""
    table = darapti.items(forms="AAA-1", languages="en")
    table = table[table.triplet.str[1:].astype(int) > 50]
    table = table[["triplet", "language", "empty", "minor", "middle", "major"]]
    parts = {"fresh": table, "real": table[~table["empty"]], "imaginary": table[table["empty"]]}
    for name, part in parts.items():
        part.to_csv(out / f"{name}.csv", index=False)
    return {name: {"terms": out / f"{name}.csv", "languages": "en"} for name in parts}


def confirm(run, out, **options):
    """The place that the search chose, on other terms and, under a packaged prompt, in Chinese."""
    result, model = run.contrasts[CONTRAST], "{model}:{mode}".format(**run.manifest)
    options |= {"sites": result["site"], "positions": result["position"], "contrasts": CONTRAST}
    out.mkdir(exist_ok=True)
    material = fresh_terms(out) | ({} if "template" in options else {"zh": {"languages": "zh"}})
    runs = [darapti.probe(model, out=out / key, **options | own) for key, own in material.items()]
    print(darapti.compare(run, *runs, out=out / "comparison"))


def search(family, out, **options):
    study = darapti.study(family, out=out, contrasts=CONTRAST, **options)
    print(study)
    for run in (darapti.load(study.path / run["path"]) for run in study.metrics["runs"]):
        if run.contrasts[CONTRAST]["found"]:
            confirm(run, Path(f"{out}-confirm-{run.path.name}"), forms="crossed:default", **options)


def read(model, out, **options):
    """The search at the subject's token alone, where the model need not answer."""
    options |= {"forms": "crossed:default", "languages": "en", "prompts_only": True}
    print(run := darapti.probe(model, positions="subject", out=out, **options))
    if run.contrasts[CONTRAST]["found"]:
        confirm(run, Path(f"{out}-confirm"), **options)


def locate(run):
    model = "{model}:{mode}".format(**run.manifest)
    print(darapti.interchange(model, direction=run, out=f"{run.path}-interchange"))
    if run.manifest["mode"] == "thinking":
        print(darapti.trace(model, traces=run.path, limit=32, out=f"{run.path}-trace"))


def think(model, asked, mode, out, fresh, **options):
    """One mode, asked plainly or told that a class may be empty. `fresh` triplets confirm."""
    options |= {"forms": SHORT, "languages": "en"}
    if asked == "told":
        options["template"] = out.with_name("told.txt")
        options["template"].write_text(TOLD, encoding="utf-8")
    if mode == "thinking":  # The probe alone would read its prompts, and ask for no reply.
        darapti.evaluate(f"{model}:{mode}", out=out, **options)
    run = darapti.probe(f"{model}:{mode}", contrasts=CONTRAST, out=out, **options)
    print(run)
    if run.contrasts[CONTRAST]["found"]:
        confirm(run, Path(f"{out}-confirm"), **options | {"triplets": fresh})
    interval = run.metrics["overall"]["intervals"].get("import_effect")
    if interval and interval[0] > 0:
        locate(run)


def side_by_side(runs, out, **_):
    """What the mode or the prompt changes, among the runs that have been made."""
    shutil.rmtree(out, ignore_errors=True)  # It may hold a comparison of fewer.
    print(darapti.compare(*filter(Path.exists, runs), out=out))


def main(
    only: str = "",
    model: str | None = None,
    triplets: int = 18,
    thinking_triplets: int = 4,
    dtype: str = "auto",
    out: Path = Path("runs/existence"),
) -> None:
    """`model` has an instruct and a thinking mode, and is studied in place of the plan's."""
    families = {"own": f"{model}:instruct"} if model else FAMILIES
    steps = {
        f"{key}-search": partial(search, name, triplets=triplets) for key, name in families.items()
    }
    for key, name in ({"own": model} if model else THINKERS).items():
        reads = {f"{key}-read": "thinking", f"{key}-instruct-read": "instruct"}
        steps |= {r: partial(read, f"{name}:{reads[r]}", triplets=triplets) for r in reads}
        steps[f"{key}-modes"] = partial(side_by_side, [out / step for step in reads])
        sample = {"triplets": thinking_triplets, "fresh": triplets}
        conditions = {
            f"{key}-{asked}-{mode}": partial(think, name, asked, mode, **sample)
            for mode, asked in product(("instruct", "thinking"), ("plain", "told"))
        }
        steps |= conditions
        steps[f"{key}-shifts"] = partial(side_by_side, [out / step for step in conditions])
    if not (chosen := [name for name in steps if only in name]):
        raise SystemExit(f"No step is named like {only}. They are {', '.join(steps)}.")
    out.mkdir(parents=True, exist_ok=True)
    for name in chosen:
        steps[name](out=out / name, dtype=dtype)


if __name__ == "__main__":
    cyclopts.run(main)
