"""Does post-training add an existential-import direction? Both checkpoints read the same text."""

import cyclopts

import darapti


def main(
    models: tuple[str, ...] = ("HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    triplets: int = 16,
) -> None:
    options = {"triplets": triplets, "languages": "en"}
    print(darapti.compare(*(darapti.probe(f"{model}:base", **options) for model in models)))


if __name__ == "__main__":
    cyclopts.run(main)
