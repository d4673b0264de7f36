"""Can import be read from a hybrid model, before it thinks or as it does?

Run experiments/thinking.py first: this replays its traces.
"""

import cyclopts

import darapti


def main(thinking: str = "runs/thinking") -> None:
    traces = darapti.load(f"{thinking}/thinking")
    asked = traces.manifest
    shared = {"dtype": asked["dtype"], "triplets": traces.metrics["overall"]["triplets"]}

    # A prompt needs no trace, so every item can be read, with the crossed sets and the decoys.
    options = {"prompt": asked["prompt"], "system": asked["system"], "languages": "en"}
    options["out"] = f"{thinking}/in-prompt"
    print(darapti.probe(f"{asked['model']}:instruct", **shared, **options))

    # Four existence pairs are too few for a null, so their traces are not replayed.
    forms = ",".join(form for form in asked["forms"] if "+" not in form)
    options = {"forms": forms, "contrasts": "needs-import,verdict", "out": f"{thinking}/in-trace"}
    print(darapti.probe(f"{asked['model']}:thinking", traces=traces, **shared, **options))


if __name__ == "__main__":
    cyclopts.run(main)
