"""Check and time darapti on this machine's GPU, with random weights. Nothing is downloaded.

python benchmarks/gpu_check.py    # prints a table for a bug report, and exits with 1 on a failure
"""

import os
import platform
import sys
import time
import traceback
import warnings
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from random import Random
from tempfile import TemporaryDirectory

import cyclopts
import torch
import transformers as hf
from torch.nn.attention import SDPBackend, sdpa_kernel

from darapti.causal.patching import Patch, attributed, exact
from darapti.engine.checkpoint import Checkpoint
from darapti.engine.generation import Generator, Reply, cache_tokens
from darapti.engine.hardware import Hardware, Machine
from darapti.engine.memory import release_memory
from darapti.engine.model import Model
from darapti.engine.names import ModelName
from darapti.engine.replicas import Replicas, other_gpus
from darapti.engine.restart import CleanPass
from darapti.engine.sampling import Sampling
from darapti.engine.scoring import Query, score

NAMES = "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads"
NAMES = (*NAMES.split(), "head_dim", "vocab_size")
QWEN3_8B = dict(zip(NAMES, (4096, 12288, 36, 32, 8, 128, 151936), strict=True))
TINY = dict(zip(NAMES, (64, 64, 2, 4, 2, 16, 512), strict=True)) | {"initializer_range": 0.1}
OTHERS = {
    "grouped heads": lambda: hf.Qwen3Config(**TINY),
    "capped scores": lambda: hf.Gemma2Config(
        **TINY, sliding_window=40, attn_logit_softcapping=0.5, attn_implementation="eager"
    ),
    "sinks": lambda: hf.GptOssConfig(**TINY, sliding_window=40, num_local_experts=4),
}
BOUNDS = {"float32": 1e-3, "tf32": 0.02, "bfloat16": 0.5, "float16": 0.5}
"""On the gap between two margins, in nats."""
VALID, INVALID = 5, 6


def queries(groups, forms=24):
    """Shaped like the benchmark's: a group shares 70 tokens, and each form has 40 of its own."""
    draw = Random(0)
    stems = [draw.choices(range(10, 500), k=70) for _ in range(groups)]
    prompts = [(*s, *draw.choices(range(10, 500), k=40)) for s in stems for _ in range(forms)]
    return [Query(prompt, (((VALID,),), ((INVALID,),)), (109,)) for prompt in prompts]


def plain(model, asked, **options):
    """transformers alone, at our precision, in batches of 16."""
    tokens = torch.tensor([query.tokens for query in asked], device=model.module.device)
    with model.computing():
        return [
            model.module(x, logits_to_keep=1, use_cache=False, **options) for x in tokens.split(16)
        ]


def margins(outputs):
    logits = torch.cat([output.logits[:, -1] for output in outputs]).float().cpu()
    return logits[:, VALID] - logits[:, INVALID]


def written(model, asked, tokens):
    replies = [Reply(i, query.tokens, tokens, Random(i)) for i, query in enumerate(asked)]
    list(Generator(model, Sampling(), ())(replies, 110 + tokens))
    return [reply.tokens for reply in replies]


def plainly_written(model, asked, tokens):
    given = torch.tensor([query.tokens for query in asked], device=model.module.device)
    greedy = {"max_new_tokens": tokens, "do_sample": False, "eos_token_id": None}
    with model.computing():
        found = model.module.generate(given, attention_mask=torch.ones_like(given), **greedy)
    return found[:, given.shape[1] :].tolist()


def timed(job, *given, **options):
    """Every job ends by fetching its results, so the GPU has finished."""
    start = time.perf_counter()
    return job(*given, **options), time.perf_counter() - start


def within(gap, bound):
    return bool(gap <= bound), f"differs by {float(gap):.1e}, of {bound:g} allowed"


@contextmanager
def counting_waits(device):
    on_gpu = device.type == "cuda"
    with warnings.catch_warnings(record=True, action="always") as caught:
        if on_gpu:
            torch.cuda.set_sync_debug_mode("warn")
        try:
            yield lambda: sum("called a synchronizing" in str(w.message) for w in caught)
        finally:
            if on_gpu:
                torch.cuda.set_sync_debug_mode("default")


class Checks:
    """Each gives whether it passed, or None where it does not apply, and what it found."""

    def __init__(self, checkpoint, machine, dtype, small):
        self.checkpoint, self.machine, self.dtype, self.small = checkpoint, machine, dtype, small
        self.asked = queries(1, 8) if small else queries(32)
        self.use(generates=False)

    def use(self, *, generates):
        self.hardware = Hardware.choose(
            self.checkpoint, self.machine, self.dtype, generates=generates
        )
        self.bound = BOUNDS[self.hardware.precision]
        Checks.load.cache_clear()
        release_memory()

    @cache  # noqa: B019
    def load(self):
        return Model.load(self.checkpoint, self.hardware, random_seed=0)

    def architecture(self, config):
        torch.manual_seed(0)
        module = hf.AutoModelForCausalLM.from_config(config()).eval().to(self.machine.device)
        model, asked = Model(module), queries(2, 2)
        near, gap = within(
            (score(model, asked).margins - margins(plain(model, asked))).abs().max(), 1e-3
        )
        same = written(model, asked, 6) == plainly_written(model, asked, 6)
        found = f"{gap}; greedy text {'is the same' if same else 'differs'}"
        return model.packs(120) and near and same, found

    def scoring(self):
        model, few = self.load(), self.asked[:96]
        score(model, few), margins(plain(model, few[:16]))
        (scores, ours), (expected, theirs) = (
            timed(score, model, self.asked),
            timed(lambda: margins(plain(model, few))),
        )
        near, gap = within((scores.margins[:96] - expected).abs().max(), self.bound)
        rates = f"{len(self.asked) / ours:,.0f} items/s, transformers {len(few) / theirs:,.0f}"
        return near and model.packs(120), f"{self.hardware.precision}: {rates}; {gap}"

    def precision(self):
        model, few = self.load(), self.asked[:96]
        if not model.tf32:
            return None, "TF32 is not in use"
        (fast, ours), (slow, strict) = (
            timed(score, each, few) for each in (model, replace(model, tf32=False))
        )
        near, gap = within((fast.margins - slow.margins).abs().max(), self.bound)
        return near, f"{strict / ours:.1f}x float32; {gap}"

    def kernel_and_copies(self):
        model, few = self.load(), self.asked[:8]
        fused = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
        written(model, few, 2)
        with sdpa_kernel(fused), counting_waits(model.module.device) as waits:
            score(model, few)
            scoring = waits()
            written(model, few, 8)
            writing = waits() - scoring
        if model.module.device.type != "cuda":
            return None, "the host waits only for a GPU"
        found = f"fused; {scoring} waits in a scored pass, {writing} in 8 steps"
        return scoring <= 2 and writing <= 16, found

    def capture(self):
        model = self.load()
        sites = model.sites.select(["resid_pre"])
        score(model, self.asked[:4], sites=sites)
        scores, ours = timed(score, model, self.asked, sites=sites)
        (output,) = plain(model, self.asked[:4], output_hidden_states=True)
        expected = torch.stack([state[:, -1].float().cpu() for state in output.hidden_states[:-1]])
        found = torch.stack([scores.activations[site][:4, 0] for site in sites])
        error = ((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max()
        near, gap = within(error, self.bound / 2)
        return near, f"{len(self.asked) / ours:,.0f} items/s at {len(sites)} layers; {gap}"

    def patching(self):
        model, (source, base) = self.load(), self.asked[:2]
        sites = model.sites.select(["resid_pre"])
        given, clean = CleanPass(model, source, sites).activations, CleanPass(model, base)
        cells = [[Patch(site, ((at, at),))] for site in sites for at in range(70, 110)]
        found, ours = timed(exact, clean.margins, base, cells, given)
        slopes, screened = timed(attributed, model, base, cells, given)
        site = sites[len(sites) // 2]

        def replace_last(_, inputs):
            inputs[0][:, -1] = given[site][-1].to(inputs[0])

        with model.module.get_submodule(site.path).register_forward_pre_hook(replace_last):
            (expected,) = margins(plain(model, [base]))
        near, gap = within(abs(found[40 * site.layer + 39] - expected), self.bound)
        rates = f"{len(cells) / ours:,.0f} cells/s, {len(cells) / screened:,.0f} to first order"
        return near and bool(torch.tensor(slopes).isfinite().all()), f"{rates}; {gap}"

    def generation(self):
        """Half precision's greedy text may part from the peer's, so first tokens are compared."""
        self.use(generates=True)
        model, tokens = self.load(), 4 if self.small else 256
        asked, few = self.asked[:256], self.asked[:16]
        written(model, few, 2)
        replies, ours = timed(written, model, asked, tokens)
        _, theirs = timed(plainly_written, model, few, tokens)
        logits = plain(model, few)[0].logits[:, -1].float().cpu()
        chosen = logits[range(len(few)), [reply[0] for reply in replies[: len(few)]]]
        near, gap = within((logits.amax(1) - chosen).max(), self.bound)
        return near and all(len(reply) == tokens for reply in replies), (
            f"{self.hardware.precision}: {len(asked) * tokens / ours:,.0f} tokens/s, transformers "
            f"{len(few) * tokens / theirs:,.0f} in a batch of {len(few)}; room for "
            f"{cache_tokens(model):,} tokens; {gap}"
        )

    def replicas(self):
        if not (count := len(other_gpus(self.machine))):
            return None, "there is no second GPU"

        def where(shard):
            for _ in shard:
                time.sleep(1)
                yield os.getpid(), int(torch.ones(1, device="cuda"))

        pool = Replicas(self.machine)
        try:
            used = len(set(pool.map(where, range(40 * (count + 1)), 1)))
        finally:
            pool.stop()
        return used > 1 or None, f"{used} of {count + 1} GPUs took work"


@torch.no_grad()
def main(*, device: str = "auto", dtype: str = "auto", tiny: bool = False) -> None:
    """Without a GPU, or with --tiny, the model is tiny and its speeds mean nothing."""
    start, machine, failed = time.perf_counter(), Machine.find(device), False
    small, on_gpu = tiny or machine.device == "cpu", machine.device.startswith("cuda")
    name = torch.cuda.get_device_name(machine.device) if on_gpu else machine.device
    packages = ", ".join(f"{p} {version(p)}" for p in ("transformers", "nnsight"))
    print(f"{len(machine.memories)} x {name}, {machine.memories[0] / 1e9:.0f} GB")
    print(f"Python {platform.python_version()}, torch {torch.__version__}, {packages}")
    print("A tiny Qwen3" if small else "Qwen3-8B's shape", "with random weights\n")
    print("| Check | Result | Found |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        hf.Qwen3Config(**TINY if small else QWEN3_8B).save_pretrained(folder)
        checks = Checks(Checkpoint.find(ModelName(folder, None)), machine, dtype, small)
        rows = [(f"tiny, {name}", checks.architecture, config) for name, config in OTHERS.items()]
        names = "scoring precision capture patching generation kernel_and_copies replicas"
        rows += [(name.replace("_", " "), getattr(checks, name)) for name in names.split()]
        for name, check, *given in rows:
            try:
                passed, found = check(*given)
            except Exception as error:  # The other rows are still worth having.
                traceback.print_exc()
                passed, found = False, " ".join(repr(error).split())[:200]
            failed |= passed is False
            result = {True: "ok", False: "FAILED", None: "skipped"}[passed]
            print(f"| {name} | {result} | {found} |", flush=True)
        Checks.load.cache_clear()
    print(f"\n{time.perf_counter() - start:.0f} seconds")
    sys.exit(int(failed))


if __name__ == "__main__":
    cyclopts.run(main)
