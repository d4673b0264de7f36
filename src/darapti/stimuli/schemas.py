"""The 54 chains of one to four universal premises whose conclusion needs existential import."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product, zip_longest

from darapti.logic.propositions import Proposition, counter_model, there_are
from darapti.rows import digest

CHAINS = (1, 2, 3, 4)


@dataclass(frozen=True)
class Schema:
    """Its premises lead from the conclusion's subject S, through middle terms, to its predicate P.

    Darapti (all M are S, all M are P, so some S are P) is AAI-bf.
    """

    mood: str
    """The kind of each premise, and of the conclusion."""
    directions: str
    """For each premise, f (forward) if its subject is the term nearer to S, and b if not."""

    @property
    def name(self) -> str:
        return f"{self.mood}-{self.directions}"

    @property
    def chain(self) -> int:
        return len(self.directions)

    @cached_property
    def roles(self) -> tuple[str, ...]:
        return ("S", *"MNO"[: self.chain - 1], "P")

    @cached_property
    def premises(self) -> tuple[Proposition, ...]:
        steps = zip(self.mood, self.directions, pairwise(self.roles), strict=False)
        return tuple(
            Proposition(kind, near, far) if direction == "f" else Proposition(kind, far, near)
            for kind, direction, (near, far) in steps
        )

    @property
    def conclusion(self) -> Proposition:
        return Proposition(self.mood[-1], "S", "P")

    @cached_property
    def needs(self) -> str:
        """The term whose existence makes it valid in modern logic."""
        (role,) = (role for role in self.roles if self._gives(role, self.conclusion))
        return role

    @cached_property
    def bystander(self) -> str | None:
        """The last term whose existence does not bring that of S with it, if there is one."""
        apart = [role for role in self.roles if not self._gives(role, there_are("S"))]
        return apart[-1] if apart else None

    def _gives(self, existing: str, conclusion: Proposition) -> bool:
        return counter_model([*self.premises, there_are(existing)], conclusion, "modern") is None


def _of_length(chain: int) -> Iterator[Schema]:
    kinds, directions = product("AE", repeat=chain), product("fb", repeat=chain)
    for premises, ways, conclusion in product(kinds, directions, "IO"):
        schema = Schema("".join(premises) + conclusion, "".join(ways))
        if counter_model(schema.premises, schema.conclusion, "traditional") is None:
            yield schema


# Lengths take turns, and within one the order is arbitrary but fixed. So any stretch is varied.
BY_CHAIN = {n: sorted(_of_length(n), key=lambda schema: digest(schema.name)) for n in CHAINS}
SCHEMAS = {s.name: s for turn in zip_longest(*BY_CHAIN.values()) for s in turn if s}
