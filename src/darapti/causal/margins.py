"""What a model says of one prompt under edits: a margin of the labels, or a reply's verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from darapti.asking.chat import Encoded
from darapti.asking.local import Local
from darapti.engine.model import Edit
from darapti.engine.restart import CleanPass, LastPass
from darapti.engine.scoring import Query
from darapti.engine.sites import Site

_SIGNS = {"valid": 1.0, "invalid": -1.0, None: math.nan}


@dataclass(frozen=True)
class Outcome:
    margin: float
    """Of a reply: 1 for valid, -1 for invalid, and NaN for no verdict."""
    label_probability: float | None = None
    thought: bool | None = None
    """Of a thinking model's reply: whether it did reason."""


class Margins:
    """Runs a prompt once, keeping its activations at `sites`, and then only what edits change."""

    def __init__(
        self,
        local: Local,
        prompt: Encoded,
        *,
        regenerates: bool,
        sites: Sequence[Site] = (),
        last: LastPass | None = None,
    ) -> None:
        self._local, self._prompt, self._regenerates = local, prompt, regenerates
        self.query = local.query(prompt)
        self.clean = CleanPass(local.model(generates=regenerates), self.query, sites, last)

    def __call__(
        self, variants: Sequence[Query], edits: Sequence[Edit], layer: int
    ) -> list[Outcome]:
        """Each variant is the query with marks. No edit may act below `layer` or off a mark."""
        if self._regenerates:
            replies = self._local.generate([(self._prompt, query) for query in variants], edits)
            return [
                Outcome(_SIGNS[reply["verdict"]], thought=reply.get("thought"))
                for _, reply in sorted(replies, key=lambda numbered: numbered[0])
            ]
        scores = self.clean.scores(variants, edits, layer)
        probabilities = scores.log_probs.logsumexp(1).exp()
        return list(map(Outcome, scores.margins.tolist(), probabilities.tolist()))

    def unedited(self) -> Outcome:
        return self([self.query], (), len(self._local.sites.blocks) - 1)[0]
