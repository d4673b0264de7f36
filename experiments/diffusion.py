"""A diffusion model, which needs a decoder of its own. (Zang et al., Table 9)

Serve it behind an OpenAI-compatible API. Or answer `darapti items` with its own code, and give the
replies to `darapti score`.
"""

import cyclopts

import darapti


def main(model: str, server: str, triplets: int = 200) -> None:
    print(darapti.evaluate(model, server=server, triplets=triplets, max_tokens=256, concurrency=4))


if __name__ == "__main__":
    cyclopts.run(main)
