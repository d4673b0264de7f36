"""Which heads and MLPs carry the existence premise? Screened, then patched exactly."""

import cyclopts

import darapti


def main(model: str, pairs: str = "existence", triplets: int = 4) -> None:
    options = {"triplets": triplets, "languages": "en"}
    print(darapti.patch(model, pairs=pairs, sites="heads,mlp", method="screen", **options))


if __name__ == "__main__":
    cyclopts.run(main)
