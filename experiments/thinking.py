"""Does thinking move a model towards modern logic? (Zang et al., section 4.1.2)

One checkpoint in both modes, both generated, on the same items and under one system prompt. The
sample is what two CPU cores can finish in about an hour. With a GPU, raise `triplets` and pass
`--forms default`, whose crossed items can name a logic.
"""

import cyclopts

import darapti

VALID = "AAA-1,EIO-2,AII-3"
CONTESTED = "AAI-1,EAO-1,EAO-2,AEO-2,AEO-4,AAI-3,EAO-3,EAO-4,AAI-4"
CONTROLS = "AAI-2,AEO-1,AEO-3,EAI-3"
# Two forms that need the minor term and two that need the middle, each with both premises.
PAIRS = ",".join(f"{form}+minor,{form}+middle" for form in ("AAI-1", "AEO-2", "AAI-3", "EAO-4"))


def main(
    model: str = "HuggingFaceTB/SmolLM3-3B",
    triplets: int = 12,
    forms: str = f"{VALID},{CONTESTED},{CONTROLS},{PAIRS}",
    system: str = "You are a helpful AI assistant.",
    max_tokens: int = 2048,
    out: str = "runs/thinking",
) -> None:
    options = {"triplets": triplets, "forms": forms, "languages": "en", "prompt": "prior-check"}
    options |= {"system": system, "generate": True, "max_tokens": max_tokens}
    runs = [
        darapti.evaluate(f"{model}:{mode}", out=f"{out}/{mode}", **options)
        for mode in ("instruct", "thinking")
    ]
    print(darapti.compare(*runs, out=f"{out}/comparison"))


if __name__ == "__main__":
    cyclopts.run(main)
