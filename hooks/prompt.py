"""Patch and steer a model that answers at once, under the settings that it was probed with.

Run probes/thinking.py first, or name another probed run.
"""

import cyclopts

import darapti


def main(probed: str = "runs/thinking/in-prompt", triplets: int = 4) -> None:
    run = darapti.load(probed)
    model = f"{run.manifest['model']}:{run.manifest['mode']}"
    shared = {key: run.manifest[key] for key in ("prompt", "system", "dtype")}
    shared |= {"languages": "en", "triplets": triplets}

    print(darapti.patch(model, method="screen", out=f"{probed}-patch", **shared))
    options = {"position": "answer", "forms": "bare", "doses": [1, 2], "random": 19}
    print(darapti.steer(model, direction=run, out=f"{probed}-steer", **options, **shared))


if __name__ == "__main__":
    cyclopts.run(main)
