"""Do base models already lean one way? They are scored, not generated. (Zang et al., Table 8)"""

import cyclopts

import darapti


def main(
    models: tuple[str, ...] = (
        "Qwen/Qwen3-8B-Base:base",
        "google/gemma-3-12b-pt:base",
        "meta-llama/Meta-Llama-3-8B:base",
    ),
    triplets: int = 200,
) -> None:
    runs = [darapti.evaluate(model, triplets=triplets, prompt="prior-check") for model in models]
    print(darapti.compare(*runs))


if __name__ == "__main__":
    cyclopts.run(main)
