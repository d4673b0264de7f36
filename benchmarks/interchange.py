"""A sweep over layers and a DAS fit, beside TransformerLens and, if it is installed, pyvene.

Each peer gets its sources' activations once, one batch for all swaps, and the head at the last
token alone. A peer's every layer and step costs the same, so it is timed on a few and scaled up.
"""

import time
from dataclasses import dataclass
from importlib.util import find_spec

import torch
import torch.nn.functional as F
from setting import timed

from darapti.causal.interchange.crossed import crossed_design, deal
from darapti.causal.interchange.das import Batch, fit
from darapti.causal.interchange.rerun import Rerun
from darapti.causal.interchange.swaps import Condition, Swap, margins, swapped
from darapti.engine.scoring import Query

PAIRS = 16
RANK = 4
STEPS = 60
SAMPLED_STEPS = 2
RATE = 0.01


@dataclass(frozen=True)
class Side:
    """Left-padded prompts, with -1 for padding, and where each has its subject."""

    tokens: torch.Tensor
    subjects: torch.Tensor

    @classmethod
    def of(cls, prompts):
        pads = [max(len(p.tokens) for p in prompts) - len(p.tokens) for p in prompts]
        rows = [
            ((-1,) * n + p.tokens, n + p.positions["subject"])
            for n, p in zip(pads, prompts, strict=True)
        ]
        return cls(*map(torch.tensor, zip(*rows, strict=True)))


def _inputs(tokens):
    return {"input_ids": tokens.clamp(min=0), "attention_mask": (tokens >= 0).long()}


class Job:
    """Swaps at the subject's token, one of each kind from each of a run's validation sets."""

    def __init__(self, setting):
        self.setting, local = setting, setting.subject.as_templated()
        trials = crossed_design(deal(setting.options, 8)).trials("validation")
        trials = [trial for trial in trials if trial.brief][:PAIRS]
        self.prompts = local.encode([t.base for t in trials] + [t.source for t in trials])
        self.bases, self.sources = Side.of(self.prompts[:PAIRS]), Side.of(self.prompts[PAIRS:])
        self.valid = torch.tensor([trial.valid_after for trial in trials])
        self.labels = [strings[0][0] for strings in self.prompts[0].labels]
        self.sites = local.sites.select(["resid"])
        self.middle = self.sites[len(self.sites) // 2]
        direction = torch.randn(1, *self.middle.shape, generator=torch.Generator().manual_seed(0))
        self.direction = F.normalize(direction)

    def learner(self):
        """TransformerLens's own, as `fit_das` seeds it, so that every side takes the same steps."""
        from transformer_lens.tools.analysis.interchange import LearnedSubspace

        class Learner(LearnedSubspace):
            def forward(self):
                return self.basis.T

        torch.manual_seed(0)
        return Learner(*self.middle.shape, RANK)

    def ours(self):
        model, labels = self.setting.subject.model(), tuple(((t,),) for t in self.labels)
        queries = [Query(prompt.tokens, labels) for prompt in self.prompts]
        at = [prompt.positions["subject"] for prompt in self.prompts]
        swaps = [Swap(i, PAIRS + i, ((at[i], at[PAIRS + i]),)) for i in range(PAIRS)]

        def sweep(sites):
            conditions = [Condition({site: self.direction}, swaps) for site in sites]
            return [margins(own) for own in swapped(Rerun(model, queries), conditions)]

        def das(steps):
            batches = [Batch(Rerun(model, queries), [swaps], self.valid)] * len(steps)
            return fit([{self.middle: self.learner()}], batches, RATE)[:, 0]

        (swept, sweep_seconds), (losses, das_seconds) = (
            timed(sweep, self.sites, 1),
            timed(das, range(STEPS), 0),
        )
        return swept[self.middle.layer], sweep_seconds, losses, das_seconds

    def transformer_lens(self):
        from transformer_lens.tools.analysis import interchange as lens

        bridge, name = self.setting.bridge(), self.middle.name

        def logits(tokens):
            inputs = _inputs(tokens)
            return bridge(inputs.pop("input_ids"), **inputs, logits_to_keep=1)[:, -1, self.labels]

        def collect(_):
            at = self.sources.subjects
            return lens.collect_activations(bridge, name, self.sources.tokens, logits, positions=at)

        def swap(_):
            step = lens.SubspaceInterchange(self.direction.T)
            at = self.bases.subjects
            return lens.intervened_logits(
                bridge, name, step, self.bases.tokens, given, logits, positions=at
            )

        with torch.no_grad():
            logits(self.bases.tokens[:1])
        given, once = timed(collect, [0], 0)
        after, layer = timed(swap, [0], 0)
        start = time.perf_counter()
        fitted = lens.fit_das(
            bridge, name, self.bases.tokens, self.sources.tokens, (~self.valid).long(), logits,
            rank=RANK, base_positions=self.bases.subjects, source_positions=self.sources.subjects,
            epochs=SAMPLED_STEPS, batch_size=PAIRS, lr=RATE,
        )  # fmt: skip
        steps = time.perf_counter() - start - once
        return self._scaled(margins(after), torch.tensor(fitted.losses), once, layer, steps)

    def pyvene(self):
        import pyvene

        plain, state = self.setting.plain_model().requires_grad_(False), {}

        def interchange(base, source):
            return base + (source - base) @ state["basis"].T @ state["basis"]

        place = {"component": f"{self.middle.path}.output", "intervention": interchange}
        model = pyvene.IntervenableModel(place, model=plain)

        def collect(_):
            inputs = _inputs(self.sources.tokens)
            states = plain.base_model(**inputs, output_hidden_states=True).hidden_states
            return states[self.middle.layer + 1][range(PAIRS), self.sources.subjects][:, None]

        def swap(basis):
            state["basis"], at = basis, [self.bases.subjects[:, None].tolist()]
            _, output = model(
                _inputs(self.bases.tokens) | {"logits_to_keep": 1},
                unit_locations={"sources->base": (None, at)},
                source_representations=given,
                use_cache=False,
            )
            return margins(output.logits[:, -1, self.labels])

        with torch.no_grad():
            plain(**_inputs(self.bases.tokens[:1]))
        given, once = timed(collect, [0], 0)
        after, layer = timed(swap, self.direction, 0)
        learner, losses, start = self.learner(), [], time.perf_counter()
        optimiser = torch.optim.Adam(learner.parameters(), RATE)
        for _ in range(SAMPLED_STEPS):
            loss = F.binary_cross_entropy_with_logits(swap(learner()), self.valid.float())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        return self._scaled(after, torch.tensor(losses), once, layer, time.perf_counter() - start)

    def _scaled(self, after, losses, once, layer, steps):
        return after, once + layer * len(self.sites), losses, once + steps * STEPS / SAMPLED_STEPS


def interchange(setting):
    job = Job(setting)
    peers = {"TransformerLens": job.transformer_lens()}
    if find_spec("pyvene"):
        peers["pyvene"] = job.pyvene()
    after, sweep_seconds, losses, das_seconds = job.ours()
    sweeps, fits = ({name: peer[i] for name, peer in peers.items()} for i in (1, 3))
    sweep_ratio, das_ratio = min(sweeps.values()) / sweep_seconds, min(fits.values()) / das_seconds
    errors = [
        float((ours - theirs).abs().max())
        for peer in peers.values()
        for ours, theirs in ((after, peer[0]), (losses[:SAMPLED_STEPS], peer[2]))
    ]
    return {
        "peer": " and ".join(peers),
        "ratio": min(sweep_ratio, das_ratio),
        "max_error": max(errors),
        "count": PAIRS * len(job.sites),
        "seconds": sweep_seconds + das_seconds,
        "peer_seconds": min(sweeps.values()) + min(fits.values()),
        "sweep": {"ratio": sweep_ratio, "seconds": sweep_seconds, "peer_seconds": sweeps},
        "das": {"ratio": das_ratio, "seconds": das_seconds, "peer_seconds": fits},
        "peer_sampled": f"1 of {len(job.sites)} layers; {SAMPLED_STEPS} of {STEPS} steps",
        "tokens": job.bases.tokens.shape[1],
    }
