"""Do the prompt, the language or the notation move a model that does not think?

Run experiments/thinking.py first: this takes its model, system prompt and triplets.
"""

import cyclopts

import darapti

REFERENCE = {"prompt": "prior-check", "languages": "en"}
CHANGES = {
    "reference": {},
    "baseline": {"prompt": "baseline"},
    "zh": {"languages": "zh"},
    "fol": {"notation": "FOL"},
    "clif": {"notation": "CLIF"},
}


def main(thinking: str = "runs/thinking", out: str = "runs/conditions") -> None:
    modes = [darapti.load(f"{thinking}/{mode}") for mode in ("instruct", "thinking")]
    asked, triplets = modes[0].manifest, modes[0].metrics["overall"]["triplets"]
    model, shared = f"{asked['model']}:instruct", {key: asked[key] for key in ("system", "dtype")}

    # One-word answers are cheap to score, so they get all 47 forms.
    scored = {**shared, **REFERENCE, "forms": "bare", "triplets": triplets}
    runs = [
        darapti.evaluate(model, out=f"{out}/{name}", **scored | change)
        for name, change in CHANGES.items()
    ]
    print(darapti.compare(*runs, out=f"{out}/comparison"))

    # Reasoning is slow, so it gets half of the triplets, and no existence pairs.
    forms = ",".join(form for form in asked["forms"] if "+" not in form)
    options = {"prompt": "cot", "languages": "en", "forms": forms, "triplets": triplets // 2}
    cot = darapti.evaluate(model, out=f"{out}/cot", max_tokens=1024, **shared, **options)
    print(darapti.compare(modes[0], cot, modes[1], out=f"{out}/reasoning"))


if __name__ == "__main__":
    cyclopts.run(main)
