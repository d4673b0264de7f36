"""Steer a thinking model both ways: under its own replayed trace, and by generating again."""

import cyclopts

import darapti


def main(direction: str, model: str = "Qwen/Qwen3-8B:thinking", triplets: int = 4) -> None:
    """`direction` is the folder of a probed run of this model, or of one related to it."""
    options = {"direction": direction, "triplets": triplets, "languages": "en", "doses": [1]}
    for way in ("replay", "regenerate"):
        print(darapti.steer(model, thinking=way, random=19, **options))


if __name__ == "__main__":
    cyclopts.run(main)
