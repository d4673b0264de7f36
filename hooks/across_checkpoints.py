"""Which blocks did post-training change, and does each model's direction steer the other?"""

import cyclopts

import darapti


def main(before: str, after: str, contrast: str = "existence", triplets: int = 4) -> None:
    options = {"triplets": triplets, "languages": "en"}
    directions = [
        darapti.probe(model, contrasts=contrast, languages="en") for model in (before, after)
    ]
    runs = [
        darapti.steer(model, direction=direction, **options)
        for model in (before, after)
        for direction in directions
    ]
    print(
        darapti.compare(darapti.patch(before, source=after, sites="resid,block", **options), *runs)
    )


if __name__ == "__main__":
    cyclopts.run(main)
