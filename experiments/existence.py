"""Do released models represent existential import, do they use it, and what does thinking change?

results/plan.md has the plan. Every step resumes, and `only` picks families by part of their names.
"""

from pathlib import Path

import cyclopts

import darapti

THINKERS = {
    "smollm3-3b": "HuggingFaceTB/SmolLM3-3B",
    "granite-2b": "ibm-granite/granite-3.3-2b-instruct",
}
FAMILIES = {
    **{family: (f"{model}:instruct",) for family, model in THINKERS.items()},
    "olmo-1b": ("allenai/OLMo-2-0425-1B-Instruct",),
    **{f"smollm2-{size}": (f"smollm2-{size}",) for size in ("1.7b", "360m", "135m")},
}
TOLD = """Is this argument valid or invalid? A class may be empty: "All A are B" does not say that \
there are any A. Answer with one word.

{argument}"""
SHORT = "crossed:default:chain1:chain2"


def fresh_terms(out):
    """The benchmark's last half, which shares no term with the first: whole, and by emptiness."""
    table = darapti.items(forms="AAA-1", languages="en")
    table = table[table.triplet.str[1:].astype(int) > 50]
    table = table[["triplet", "language", "empty", "minor", "middle", "major"]]
    parts = {"fresh": table, "real": table[~table["empty"]], "imaginary": table[table["empty"]]}
    for name, part in parts.items():
        part.to_csv(out / f"{name}.csv", index=False)
    return {name: {"terms": out / f"{name}.csv", "languages": "en"} for name in parts}


def confirm(run, triplets, dtype, out):
    """The place that the search chose, on other terms and in Chinese."""
    result, model = run.contrasts["subject-exists"], "{model}:{mode}".format(**run.manifest)
    options = {"sites": result["site"], "positions": result["position"], "dtype": dtype}
    options |= {"contrasts": "subject-exists", "forms": "crossed:default", "triplets": triplets}
    out.mkdir(exist_ok=True)
    material = fresh_terms(out) | {"chinese": {"languages": "zh"}}
    runs = [darapti.probe(model, out=out / key, **options | own) for key, own in material.items()]
    print(darapti.compare(run, *runs, out=out / "comparison"))


def think(model, triplets, dtype, out):
    """Both modes, asked plainly and told that a class may be empty."""
    out.mkdir(parents=True, exist_ok=True)
    (out / "told.txt").write_text(TOLD, encoding="utf-8")
    options = {"forms": SHORT, "triplets": triplets, "languages": "en", "dtype": dtype}
    runs = []
    for asked, prompt in {"plain": {}, "told": {"template": out / "told.txt"}}.items():
        for mode in ("instruct", "thinking"):
            name, home = f"{model}:{mode}", out / f"{asked}-{mode}"
            own = options | prompt | {"out": home}
            if mode == "thinking":
                darapti.evaluate(name, **own)
            runs.append(darapti.probe(name, contrasts="subject-exists", **own))
            interval = runs[-1].metrics["overall"]["intervals"].get("import_effect")
            if interval and interval[0] > 0:
                print(darapti.interchange(name, direction=runs[-1], out=f"{home}-interchange"))
                if mode == "thinking":
                    print(darapti.trace(name, traces=home, limit=32, out=f"{home}-trace"))
    print(darapti.compare(*runs, out=out / "comparison"))


def main(
    only: str = "",
    models: tuple[str, ...] = (),
    triplets: int = 18,
    thinking_triplets: int = 4,
    dtype: str = "auto",
    out: Path = Path("runs/existence"),
) -> None:
    """`models` are studied as one family, in place of the plan's."""
    families = {"own": models} if models else {k: v for k, v in FAMILIES.items() if only in k}
    for family, names in families.items():
        options = {"triplets": triplets, "contrasts": "subject-exists", "dtype": dtype}
        study = darapti.study(*names, out=out / family, **options)
        print(study)
        for run in (darapti.load(study.path / run["path"]) for run in study.metrics["runs"]):
            if run.contrasts["subject-exists"]["found"]:
                confirm(run, triplets, dtype, out / f"{family}-confirm-{run.path.name}")
    for family in filter(families.__contains__, THINKERS):
        think(THINKERS[family], thinking_triplets, dtype, out / f"{family}-thinking")


if __name__ == "__main__":
    cyclopts.run(main)
