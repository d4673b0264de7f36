"""Does asking first whether the terms are empty change the logic? (Zang et al., Tables 4 and 5)"""

import cyclopts

import darapti


def main(model: str = "Qwen/Qwen3-8B:instruct", triplets: int = 200) -> None:
    prompts = ("baseline", "prior-check")
    runs = [darapti.evaluate(model, triplets=triplets, prompt=p, generate=True) for p in prompts]
    print(darapti.compare(*runs))


if __name__ == "__main__":
    cyclopts.run(main)
