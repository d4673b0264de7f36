"""Every triplet in English and Chinese: the paper's 9,600 items, and 9,200 of control forms."""

from pathlib import Path

import cyclopts

import darapti


def main(
    models: tuple[str, ...] = ("HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    triplets: int = 200,
    out: str = "runs/full",
) -> None:
    options = {"triplets": triplets, "forms": "bare"}
    runs = [darapti.evaluate(m, out=f"{out}/{Path(m).name}", **options) for m in models]
    print(darapti.compare(*runs, out=f"{out}/comparison"))


if __name__ == "__main__":
    cyclopts.run(main)
