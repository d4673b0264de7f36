"""Empty against non-empty minor terms. (Zang et al., section 4.2.2)"""

import cyclopts

import darapti


def main(model: str = "Qwen/Qwen3-8B:instruct", triplets: int = 200) -> None:
    run = darapti.evaluate(model, triplets=triplets, prompt="prior-check", generate=True)
    print(run)
    if "differences" in run.tables:  # A model that gives no verdicts has none.
        print(run.tables["differences"].to_string(index=False))


if __name__ == "__main__":
    cyclopts.run(main)
