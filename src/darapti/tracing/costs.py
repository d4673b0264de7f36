"""`trace --dry-run`: the tokens that a run would generate."""

from dataclasses import asdict, dataclass, replace
from statistics import fmean

from darapti.asking.costs import Cost, cost
from darapti.rows import Row
from darapti.tracing.plan import TracePlan
from darapti.tracing.record import STEERED
from darapti.tracing.search import most_rounds

USUAL_TOKENS = 700
_SENTENCE_TOKENS = 18


@dataclass(frozen=True)
class TraceCost:
    model: Cost
    """With the most that the whole run can generate."""
    trace_tokens: int
    """The mean of the saved traces, or else a guess, on which the next two rest."""
    measured: bool
    tokens: dict[str, int]
    """By step, for a run in which no trace needs a search."""
    search_tokens: int
    """What each trace that needs one adds, if it takes every round."""

    @classmethod
    def of(cls, plan: TracePlan) -> "TraceCost":
        local, design, count = plan.local.as_templated(), plan.design, len(plan.items)
        budget = local.budget(local.mode)
        lengths = [
            len(local.chat.tokens(plan.replies[i.id]["reply"])) for i in plan.items if plan.saved
        ]
        length = round(fmean(lengths)) if lengths else min(USUAL_TOKENS, budget)
        # For each trace, in whole replies. The announcement is near the end.
        replies = {
            "traces": 0 if plan.saved else 1,
            "resampling": 1.2 * design.resamples,
            "thoughts": 2 * len(design.thoughts.texts) * design.edit_samples,
            "steering": len(STEERED) * design.edit_samples if design.steers else 0,
        }

        def searched(sentences: int) -> int:
            return (most_rounds(sentences) + 4) * design.resamples

        most = sum(replies.values()) + 0.8 * design.resamples + searched(budget)
        whole = replace(cost(plan.local, plan.items), reply_tokens=round(count * budget * most))
        tokens = {step: round(count * length * each) for step, each in replies.items() if each}
        search = searched(length // _SENTENCE_TOKENS) * length // 2
        return cls(whole, length, bool(lengths), tokens, search)

    def to_dict(self) -> Row:
        return asdict(self)

    def __str__(self) -> str:
        steps = ", ".join(f"{step} {tokens:,}" for step, tokens in self.tokens.items())
        lines = [
            str(self.model),
            f"{'with traces of' if self.measured else 'if traces take'} "
            f"{self.trace_tokens:,} tokens, about {sum(self.tokens.values()):,} generated"
            + (f" ({steps})" if steps else ""),
        ]
        if self.search_tokens:
            lines.append(f"and about {self.search_tokens:,} for each trace whose verdict is open")
        return "\n  ".join(lines)
