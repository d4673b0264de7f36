"""Does a family move towards modern logic as it grows? (Zang et al., Table 1)"""

import cyclopts

import darapti


def main(
    models: tuple[str, ...] = (
        "Qwen/Qwen3-0.6B:instruct",
        "Qwen/Qwen3-1.7B:instruct",
        "Qwen/Qwen3-4B:instruct",
        "Qwen/Qwen3-8B:instruct",
        "Qwen/Qwen3-14B:instruct",
        "Qwen/Qwen3-32B:instruct",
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
