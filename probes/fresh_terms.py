"""Is a `needs-import` direction found again, by a new search on triplets that the first never saw?

Run probes/thinking.py first, or name another probed run. The forms stay the same, as there are no
others, so this tests only whether the finding rested on its terms.
"""

import cyclopts

import darapti


def main(probed: str = "runs/thinking/in-prompt", triplets: int = 12) -> None:
    run, terms = darapti.load(probed), f"{probed}-fresh.csv"
    table = darapti.items(forms="AAA-1", languages="en")
    fresh = table[~table.triplet.isin(run.rows.triplet)]
    fresh[["triplet", "language", "empty", "minor", "middle", "major"]].to_csv(terms, index=False)

    options = {key: run.manifest[key] for key in ("prompt", "system", "dtype")}
    options |= {"terms": terms, "triplets": triplets, "languages": "en", "forms": "bare"}
    options |= {"contrasts": "needs-import", "positions": "conclusion,answer"}
    model = f"{run.manifest['model']}:{run.manifest['mode']}"
    print(darapti.probe(model, out=f"{probed}-fresh", **options))


if __name__ == "__main__":
    cyclopts.run(main)
