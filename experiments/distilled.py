"""Does distilling a reasoner pass on its logic? (Zang et al., Table 7)"""

import cyclopts

import darapti


def main(
    models: tuple[str, ...] = (
        "Qwen/Qwen2.5-14B-Instruct:instruct",
        "deepseek-ai/DeepSeek-R1-Distill-Qwen-14B:thinking",
    ),
    triplets: int = 200,
) -> None:
    runs = [
        darapti.evaluate(model, triplets=triplets, prompt="prior-check", generate=True)
        for model in models
    ]
    print(darapti.compare(*runs))


if __name__ == "__main__":
    cyclopts.run(main)
