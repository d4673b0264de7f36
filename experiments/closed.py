"""A closed model among the published ones. (Zang et al., Table 3)

The key is read from OPENAI_API_KEY. 200 triplets are 56,816 requests.
"""

import cyclopts

import darapti


def main(model: str, server: str, triplets: int = 200) -> None:
    print(darapti.evaluate(model, server=server, triplets=triplets, prompt="prior-check"))


if __name__ == "__main__":
    cyclopts.run(main)
