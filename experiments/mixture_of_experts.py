"""A dense model against a mixture of experts of about its size. (Zang et al., section 4.2.4)"""

import cyclopts

import darapti


def main(
    models: tuple[str, ...] = (
        "Qwen/Qwen3-32B:instruct",
        "Qwen/Qwen3-30B-A3B-Instruct-2507:instruct",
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
