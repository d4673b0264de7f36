"""Does thinking move a model towards modern logic? One checkpoint in both modes, both generated.

The defaults are a small sample that a CPU can finish. With a GPU, drop `forms` and `triplets`.
"""

import cyclopts

import darapti

# Three forms valid in both logics, three controls, and six contested forms.
FORMS = "AAA-1,EAE-2,AII-3,AAI-2,AEO-1,EAI-3,AAI-1,EAO-2,AEO-2,AAI-3,AAI-4,EAO-4"


def main(
    model: str = "HuggingFaceTB/SmolLM3-3B",
    triplets: int = 4,
    max_tokens: int = 2048,
    out: str = "runs/thinking",
) -> None:
    options = {"triplets": triplets, "forms": FORMS, "languages": "en", "prompt": "prior-check"}
    runs = [
        darapti.evaluate(
            f"{model}:{mode}", out=f"{out}/{mode}", generate=True, max_tokens=max_tokens, **options
        )
        for mode in ("instruct", "thinking")
    ]
    print(darapti.compare(*runs, out=f"{out}/comparison"))


if __name__ == "__main__":
    cyclopts.run(main)
