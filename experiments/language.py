"""Chinese against English, paired by triplet. (Zang et al., section 4.2.3)"""

import cyclopts

import darapti


def main(model: str = "Qwen/Qwen3-8B:instruct", triplets: int = 200) -> None:
    runs = [darapti.evaluate(model, triplets=triplets, languages=code) for code in ("en", "zh")]
    print(darapti.compare(*runs))


if __name__ == "__main__":
    cyclopts.run(main)
