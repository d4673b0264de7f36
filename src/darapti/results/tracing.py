"""The result of `trace`."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import pandas as pd

from darapti.errors import UserError
from darapti.reporting import tracing
from darapti.reporting.sections import Section
from darapti.results.base import Result
from darapti.rows import Row
from darapti.tracing import reading
from darapti.tracing.measures import Figure
from darapti.tracing.record import START, traces_of
from darapti.tracing.verdict import Verdict

_GROWTH_SHARES = range(0, 101, 10)


class Tracing(Result):
    @cached_property
    def verdict(self) -> Verdict:
        if self.unfinished:
            raise UserError(str(self.unfinished))
        return Verdict(traces_of(self._rows), list(self.manifest["thoughts"]))

    def _measure(self) -> Row:
        verdict = self.verdict
        sample = verdict.sample
        gaps = {share: sample.gap(verdict.accepted_at(share)) for share in _GROWTH_SHARES}
        matched = reading.pairs(sample) if "direction" in self.manifest else []
        return {
            "matters": verdict.matters,
            "cause": verdict.cause,
            "emptiness": verdict.emptiness,
            "counts": self._counts(),
            "outcomes": verdict.outcomes,
            "same_again": asdict(Figure.percent(verdict.again)),
            "same_unthought": asdict(Figure.percent(verdict.unthought)),
            "settled_by_reasoning": asdict(Figure.of(verdict.settled)),
            "reasoning_needed": asdict(Figure.of(verdict.needed)),
            "deciding_effect": asdict(Figure.of(verdict.effect)),
            "about_emptiness": asdict(Figure.percent(verdict.about_emptiness)),
            "label_probability": 100 * verdict.label_probability,
            "gap": {
                "name": sample.gap_name,
                "grows": verdict.grows,
                "growth": asdict(Figure.of(verdict.growth)),
                "along": [{"share": at, **asdict(Figure.of(gap))} for at, gap in gaps.items()],
            },
            "kinds": list(map(asdict, verdict.kinds)),
            "thoughts": list(map(asdict, verdict.thoughts)),
            "steering": list(map(asdict, verdict.steering)),
            "reading": {"pairs": len(matched), "along": [*map(asdict, reading.readings(matched))]},
            "traces": self._traces,
        }

    def _counts(self) -> dict[str, int]:
        every, studied = self.verdict.everything, self.verdict.sample.traces
        samples = [row for row in self._rows if row["stage"] == "sample"]
        return {
            "traces": len(every),
            "studied": len(studied),
            "no_reasoning": sum(not trace.length for trace in every),
            "no_verdict": sum(bool(trace.length and not trace.verdict) for trace in every),
            "cut_off": sum(trace.row["status"] == "truncated" for trace in every),
            "forced": sum(trace.forced for trace in studied),
            "unbroken": sum(trace.path["unbroken"] or trace.length == 1 for trace in every),
            "ends_elsewhere": sum(trace.no_return is None for trace in studied),
            "unmarked": sum(trace.marks["unanswered"] for trace in every),
            "samples": len(samples),
            "samples_forced": sum(bool(row.get("forced")) for row in samples),
            "samples_without_verdict": sum(not row["verdict"] for row in samples),
            "sampled_tokens": sum(row["tokens"] for row in samples),
        }

    @cached_property
    def _traces(self) -> list[Row]:
        verdict, rows = self.verdict, []
        for search, kind in zip(verdict.searches, verdict.sample.kinds, strict=True):
            trace, (outcome, sentence) = search.trace, search.outcome
            rows.append(
                {
                    "id": trace.id,
                    "kind": kind,
                    "verdict": trace.verdict,
                    "sentences": trace.length,
                    "same_again": 100 * trace.share(START),
                    "no_return": trace.no_return,
                    "outcome": outcome,
                    "deciding": sentence,
                    "effect": 100 * search.effect,
                    "says": trace.kinds(sentence) if sentence else None,
                    "sentence": trace.sentences[sentence - 1] if sentence else None,
                }
            )
        return rows

    @cached_property
    def sections(self) -> list[Section]:
        return tracing.sections(self.manifest, self.metrics, self.verdict.sample.traces)

    @property
    def traces(self) -> Any:
        """A frame with one row for each trace, and the sentence that settles it."""
        return pd.DataFrame(self._traces)

    @property
    def sentences(self) -> Any:
        """A frame with one row for each cut: the sentence before it, and the margin there."""
        return pd.DataFrame(
            {
                "trace": trace.id,
                "cut": cut,
                "sentence": trace.sentences[cut - 1] if cut else "",
                "says": trace.kinds(cut) if cut else [],
                "margin": margin,
                "label_probability": trace.path["label_probabilities"][cut],
                **({"reading": trace.path["readings"][cut]} if "readings" in trace.path else {}),
            }
            for trace in self.verdict.everything
            for cut, margin in enumerate(trace.margins)
        )
