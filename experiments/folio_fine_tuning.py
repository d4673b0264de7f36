"""Which notation does Flan-T5 learn FOLIO best in, and does size change that? (Table 5.)"""

from pathlib import Path

import cyclopts

import darapti
from darapti.runs.folder import slug


def main(
    arguments: str,
    small: str = "google/flan-t5-small",
    large: str = "google/flan-t5-base",
    epochs: int = 5,
    out: str = "runs/folio",
) -> None:
    plan = [(small, notation) for notation in ("NL", "FOL", "CLIF", "NL+CLIF")]
    plan += [(large, notation) for notation in ("NL", "CLIF")]
    runs = [
        darapti.finetune(
            model,
            arguments=arguments,
            notation=notation,
            epochs=epochs,
            out=f"{out}/{Path(model).name}-{slug(notation).lower()}",
        )
        for model, notation in plan
    ]
    print(darapti.compare(*runs, out=f"{out}/comparison"))


if __name__ == "__main__":
    cyclopts.run(main)
