"""Does a logic, or a direction for it, come with size or with post-training?"""

from pathlib import Path

import cyclopts

import darapti


def main(
    families: tuple[str, ...] = ("smollm2-135m", "smollm2-360m", "smollm2-1.7b"),
    triplets: int = 12,
    out: str = "runs/scale",
) -> None:
    runs = []
    for family in families:
        # On a CPU, float32 would take twice as long for the largest pair.
        dtype = "bfloat16" if family == "smollm2-1.7b" else "auto"
        home = f"{out}/{Path(family).name}"
        study = darapti.study(family, triplets=triplets, dtype=dtype, out=home)
        runs += [study.path / run["path"] for run in study.metrics["runs"]]
    print(darapti.compare(*runs, out=f"{out}/comparison"))


if __name__ == "__main__":
    cyclopts.run(main)
