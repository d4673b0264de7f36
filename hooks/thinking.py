"""Patch and steer a thinking model under its own traces, cut before their verdicts.

Run experiments/thinking.py and probes/thinking.py first. On a GPU, `thinking="regenerate"` in place
of `traces` edits the prompt and lets the model think again.
"""

import cyclopts

import darapti


def main(thinking: str = "runs/thinking", contrast: str = "needs-import") -> None:
    traces, probed = (darapti.load(f"{thinking}/{run}") for run in ("thinking", "in-trace"))
    model = f"{traces.manifest['model']}:thinking"
    shared = {"traces": traces, "dtype": traces.manifest["dtype"]}

    options = {"direction": probed, "contrast": contrast, "position": "answer", "triplets": 4}
    options |= {"forms": ",".join(probed.manifest["forms"]), "doses": [1, 2], "random": 19}
    print(darapti.steer(model, out=f"{thinking}/steer", **shared, **options))
    print(darapti.patch(model, out=f"{thinking}/patch", method="screen", triplets=2, **shared))


if __name__ == "__main__":
    cyclopts.run(main)
