"""Does writing "All M are P" as a formula move a model's logic, and is the direction the same?"""

import cyclopts

import darapti


def main(
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    notations: str = "NL,FOL",
    triplets: int = 8,
    out: str = "runs/notations",
) -> None:
    runs = [
        darapti.probe(model, notation=name, triplets=triplets, languages="en", out=f"{out}/{name}")
        for name in notations.lower().split(",")
    ]
    print(darapti.compare(*runs, out=f"{out}/comparison"))


if __name__ == "__main__":
    cyclopts.run(main)
