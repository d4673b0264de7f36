"""Does a notation, or an SEF category in the prompt, help a model on FOLIO? (Tables 6 and 7.)

The labels are scored. `--generate` gives the paper's protocol, with replies of up to 500 tokens.
"""

import cyclopts

import darapti


def main(
    arguments: str,
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    notations: str = "NL,FOL,CLIF,TFLPLUS",
    generate: bool = False,
    out: str = "runs/folio/zero-shot",
) -> None:
    options = {"notation": notations, "scenarios": "1,2", "generate": generate}
    print(darapti.evaluate(model, arguments=arguments, out=out, **options))


if __name__ == "__main__":
    cyclopts.run(main)
