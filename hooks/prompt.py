"""Patch and steer a model that answers at once, under the settings that it was probed with.

Run probes/thinking.py first, or name another probed run.
"""

import cyclopts

import darapti

# The forms of experiments/thinking.py, so that the two modes can be set side by side.
PATCHED = "AAI-1,AEO-2,AAI-3,EAO-4"
STEERED = f"{PATCHED},EAO-1,EAO-2,AEO-4,EAO-3,AAI-4,AAA-1,EIO-2,AII-3,AAI-2,AEO-1,AEO-3,EAI-3"


def main(
    probed: str = "runs/thinking/in-prompt", contrast: str = "needs-import", triplets: int = 4
) -> None:
    run = darapti.load(probed)
    model = f"{run.manifest['model']}:{run.manifest['mode']}"
    shared = {"direction": run, "contrast": contrast, "triplets": triplets}

    options = {"forms": STEERED, "doses": [1, 2], "random": 19}
    print(darapti.steer(model, out=f"{probed}-steer", **options, **shared))
    print(darapti.patch(model, forms=PATCHED, method="screen", out=f"{probed}-patch", **shared))


if __name__ == "__main__":
    cyclopts.run(main)
