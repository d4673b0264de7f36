"""Is a model better at syllogisms whose content it believes? Give it NeuBAROCO's NLI file."""

import cyclopts

import darapti


def main(
    arguments: str,
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    out: str = "runs/belief-bias",
) -> None:
    print(darapti.evaluate(model, arguments=arguments, out=out))


if __name__ == "__main__":
    cyclopts.run(main)
