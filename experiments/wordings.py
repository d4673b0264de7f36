"""Does the finding hold when the question is put in other words?"""

import cyclopts

import darapti


def main(model: str = "Qwen/Qwen3-8B:instruct", triplets: int = 200) -> None:
    runs = [darapti.evaluate(model, triplets=triplets, wording=wording) for wording in range(3)]
    print(darapti.compare(*runs))


if __name__ == "__main__":
    cyclopts.run(main)
