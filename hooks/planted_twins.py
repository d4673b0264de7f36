"""Do the causal tests name the planted blocks, and can one direction switch the logic?

Run probes/planted_twins.py first.
"""

from pathlib import Path

import cyclopts

import darapti


def main(
    plantings: tuple[str, ...] = ("12-14", "20-22"),
    triplets: int = 2,
    out: Path = Path("runs/twins"),
) -> None:
    options, home = {"languages": "en", "triplets": triplets}, out / "hooks"
    traditional, runs = out / "traditional", []
    for name in (f"modern-{blocks}" for blocks in plantings):
        modern, direction = out / name, out / "probes" / name
        runs += [
            darapti.patch(
                traditional, source=modern, out=home / f"{name}-into-traditional", **options
            ),
            darapti.steer(modern, direction=direction, out=home / f"steer-{name}", **options),
            darapti.steer(
                traditional,
                direction=direction,
                out=home / f"steer-traditional-by-{name}",
                **options,
            ),
        ]
        # The probe does best in the last layers, so also steer where its signal starts.
        found = darapti.load(direction).contrasts["existence"]
        for layer in sorted({found["decodable"]["layer"], found["onset"]["layer"]}):
            at = {"site": f"blocks.{layer}.hook_resid_post", "out": home / f"steer-{name}-{layer}"}
            runs.append(darapti.steer(modern, direction=direction, **at, **options))
    runs.append(darapti.patch(modern, direction=direction, out=home / f"patch-{name}", **options))
    print(darapti.compare(*runs, out=home / "comparison"))


if __name__ == "__main__":
    cyclopts.run(main)
