"""Every item in English and Chinese: the paper's 9,600, and 24,800 that control them."""

from pathlib import Path

import cyclopts

import darapti


def main(
    models: tuple[str, ...] = ("HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    triplets: int = 200,
    out: str = "runs/full",
) -> None:
    runs = [darapti.evaluate(m, triplets=triplets, out=f"{out}/{Path(m).name}") for m in models]
    print(darapti.compare(*runs, out=f"{out}/comparison"))


if __name__ == "__main__":
    cyclopts.run(main)
