"""`terms`: check triplets, make meaningless ones, or have a model build them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from darapti.errors import UserError, require_positive
from darapti.lists import listed
from darapti.logic.propositions import TERMS
from darapti.stimuli.languages import language_code
from darapti.stimuli.triplets import located_triplets
from darapti.tables import write_table
from darapti.terms import audit, meaningless

if TYPE_CHECKING:
    from darapti.terms.building import Construction

MOST = 30_000


@dataclass(frozen=True)
class Audit:
    triplets: dict[str, int]
    """By language and half, as `en+` and `en-`."""
    findings: list[dict[str, str]]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {cell}" for cell, count in self.triplets.items())
        lines = [
            f"{found['kind']}: {found['where']}: {found['message']}" for found in self.findings
        ]
        return "\n".join([f"Triplets: {counts}.", *(lines or ["Nothing is amiss in the wording."])])


def check(file: str | Path | None = None) -> Audit:
    """List duplicates, subclasses by wording and imbalance. By default, in the packaged terms."""
    located = list(located_triplets(file))
    cells = Counter(triplet.language + "+-"[triplet.empty] for _, triplet in located)
    return Audit(dict(sorted(cells.items())), list(audit.findings(located)))


def letters(out: str | Path, *, triplets: int = 100, languages: str = "en") -> Path:
    """Write a terms file of letters, such as B, C and D."""
    return _write(out, meaningless.letters(), "l", triplets, languages)


def nonsense(out: str | Path, *, triplets: int = 100, languages: str = "en", seed: int = 0) -> Path:
    """Write a terms file of made-up plurals."""
    return _write(out, meaningless.nonsense(seed), "n", triplets, languages)


def _write(out: str | Path, words: Iterator[str], prefix: str, count: int, languages: str) -> Path:
    require_positive(triplets=count)
    if count > MOST:
        raise UserError(f"triplets must be at most {MOST:,}, not {count:,}.")
    codes = dict.fromkeys(map(language_code, listed(languages, "languages")))
    triplets = [dict(zip(TERMS, islice(words, 3), strict=True)) for _ in range(count)]
    rows = [
        {"triplet": f"{prefix}{i:03}", "language": code, "empty": False, **terms}
        for i, terms in enumerate(triplets, 1)
        for code in codes
    ]
    write_table(Path(out), rows)
    return Path(out)


def build(model: str | Path, **options: Any) -> "Construction":
    """Have `model` write triplets, and a panel of `validators` vet them. See `build_terms`."""
    from darapti.terms.building import build_terms

    return build_terms(model, **options)
