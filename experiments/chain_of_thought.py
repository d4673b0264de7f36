"""Does a prompt to reason do what thinking does? (Zang et al., Table 6)"""

import cyclopts

import darapti


def main(model: str = "Qwen/Qwen3-8B", triplets: int = 200) -> None:
    ways = (("instruct", "baseline"), ("instruct", "cot"), ("thinking", "baseline"))
    runs = [
        darapti.evaluate(f"{model}:{mode}", triplets=triplets, prompt=prompt, generate=True)
        for mode, prompt in ways
    ]
    print(darapti.compare(*runs))


if __name__ == "__main__":
    cyclopts.run(main)
