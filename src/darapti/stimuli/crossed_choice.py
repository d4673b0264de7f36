"""The crossed items that a name in --forms stands for, such as crossed:chain2:real:denial."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

from darapti.errors import require_choice
from darapti.stimuli import default_set
from darapti.stimuli.schemas import CHAINS, SCHEMAS, Schema
from darapti.stimuli.stock import Draw

LINKS = ("real", "reversed", "negated", "other-term", "mention", "denial")
CELLS = tuple(product((0, 1), repeat=3))
"""The copy of the asserted term, of the subject and of the predicate."""
SETS = 3
"""How many schemas the rotation gives to each triplet."""
_CHAINS = {f"chain{chain}": chain for chain in CHAINS}
_SCHEMAS = {name.lower(): name for name in SCHEMAS}


@dataclass(frozen=True)
class Choice:
    """Where a field names nothing, nothing is left out."""

    extent: tuple[str, ...]
    """`all` for every schema, `default` for the default set's cells, or neither: the rotation."""
    chains: tuple[str, ...]
    schemas: tuple[str, ...]
    links: tuple[str, ...]
    cells: tuple[str, ...]
    """Such as 010; or x1x, where x is either copy."""

    @property
    def name(self) -> str:
        head = self.schemas or ("crossed", *self.extent)
        return ":".join((*head, *self.chains, *self.links, *self.cells))

    def of(self, draw: Draw) -> Iterator[tuple[Schema, str, tuple[int, ...]]]:
        """The schema, the link and the cell of each item that a triplet gets."""
        wanted = "|".join(self.cells or ["xxx"]).replace("x", ".")
        cells = [cell for cell in CELLS if re.fullmatch(wanted, "".join(map(str, cell)))]
        for (turn, schema), link, cell in product(self._sets(draw), self.links or LINKS, cells):
            if "default" not in self.extent or default_set.asks(turn, link, *cell):
                yield schema, link, cell

    def _sets(self, draw: Draw) -> list[tuple[int, Schema]]:
        chains = [_CHAINS[chain] for chain in self.chains] or CHAINS
        schemas = [SCHEMAS[name] for name in self.schemas or SCHEMAS]
        schemas = [schema for schema in schemas if schema.chain in chains]
        if self.schemas or "all" in self.extent:
            return list(enumerate(schemas))
        # With few terms the rotation keeps to the chains that they suffice for, if there are any.
        terms = len(draw.minors) + len(draw.others)
        schemas = [schema for schema in schemas if 2 * (schema.chain + 2) <= terms] or schemas
        turns = range(SETS * draw.index, SETS * (draw.index + 1))
        if "default" in self.extent:
            turns = default_set.turns(draw.index)
        return [(turn, schemas[turn % len(schemas)]) for turn in turns]


@cache
def read_choice(name: str) -> Choice | None:
    """None for a name that starts with neither `crossed` nor a schema."""
    parts = [part.strip() for part in name.lower().split(":")]
    if parts[0] != "crossed" and parts[0] not in _SCHEMAS:
        return None
    cells = sorted({part for part in parts if re.fullmatch("[01x]{3}", part)})
    for part in parts:
        if part not in (*cells, *_SCHEMAS, "crossed", "default"):
            require_choice("part of a crossed form", part, ("all", *_CHAINS, *LINKS))
    return Choice(
        tuple(extent for extent in ("all", "default") if extent in parts),
        tuple(chain for chain in _CHAINS if chain in parts),
        tuple(schema for lower, schema in _SCHEMAS.items() if lower in parts),
        tuple(link for link in LINKS if link in parts),
        tuple(cells),
    )
