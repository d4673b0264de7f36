"""A checkpoint on this machine or a cluster: it scores labels, writes replies and can be read."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import compress, repeat
from pathlib import Path
from typing import Any, TypeVar

from torch import Tensor

from darapti.asking import answering, modes
from darapti.asking.answering import Answering
from darapti.asking.backend import Answered, Backend
from darapti.asking.chat import Chat, Encoded
from darapti.asking.edits import Intervention, active
from darapti.asking.encoding import Encoder
from darapti.asking.questions import Askable, Task, scored_fields
from darapti.asking.traces import closing
from darapti.asking.weights import Weights
from darapti.asking.writing import Queried, Writer
from darapti.engine import readout
from darapti.engine.checkpoint import Checkpoint
from darapti.engine.cluster import Cluster
from darapti.engine.generation import Reply
from darapti.engine.hardware import Hardware
from darapti.engine.model import Edit, Model
from darapti.engine.names import ModelName
from darapti.engine.sampling import Sampling
from darapti.engine.scoring import Query, Scores, score
from darapti.engine.sites import Site, Sites
from darapti.errors import UserError, require_choice
from darapti.options import Options
from darapti.rows import Row
from darapti.stimuli.text import Text

T = TypeVar("T")
R = TypeVar("R")
# Room in the context for closing the thinking, the cue and a label.
_FORCING_TOKENS = 32
_SCORED_TOGETHER = 192
_WRITTEN_TOGETHER = 64


@dataclass
class Local(Backend):
    """`mode` and `answering` may load the weights, to see what the model does; so may all that
    depends on them. `check`, `chat`, `checkpoint` and `sites` never do."""

    weights: Weights
    asked_mode: str | None
    interventions: tuple[Intervention, ...] = ()
    _mode: str | None = None
    _answering: Mapping[str, Answering] | None = None
    _unlimited_top_k: bool = False
    """As format 1 sampled from a checkpoint that sets none."""

    @classmethod
    def open(cls, model: str | Path, options: Options, task: Task | None = None) -> "Local":
        if options.server:
            raise UserError("This needs the model's weights, which no server gives. Drop --server.")
        name = ModelName.parse(model)
        checkpoint = Checkpoint.find(name)
        _ = checkpoint.config
        ray = options.ray and Cluster(options.ray, options.device, options.workers, options.gpus)
        # A user's edit may keep what it sees, which another process would not give back.
        weights = Weights(checkpoint, options.device, options.dtype, ray or None, not active())
        local = cls(options, task or Task.of_items(options), weights, name.mode, active())
        _ = local.chat
        return local

    def __getstate__(self) -> dict[str, Any]:
        """A worker has its own tokenizer."""
        return {
            name: value for name, value in vars(self).items() if name not in ("chat", "_encoder")
        }

    @property
    def checkpoint(self) -> Checkpoint:
        return self.weights.checkpoint

    @property
    def sites(self) -> Sites:
        return self.weights.sites

    @cached_property
    def chat(self) -> Chat:
        options = self.options
        base = Chat(self.checkpoint.tokenizer, "base", options.system, (), options.template_options)
        return modes.chat_for(self.checkpoint, self.asked_mode, base)

    @property
    def completes(self) -> bool:
        return self.chat.mode == "base"

    @cached_property
    def _encoder(self) -> Encoder:
        chat = replace(self.chat, examples=self.examples)
        return Encoder(chat, self.task.words, self.checkpoint.context)

    @property
    def mode(self) -> str:
        if self._mode is None:
            trial = _Trial(self, self.options.generate or self.options.prompt == "cot")
            look = partial(self.call, partial(answering.thinks, trial, self.task))
            asked, prefill = self.asked_mode, self.options.prefill
            self._mode = modes.true_mode(self.checkpoint, self.chat, asked, prefill, look)
        return self._mode

    @property
    def generates(self) -> bool:
        """Whether every question gets a reply, and no label is scored."""
        return self.options.generate or self.reasons

    @property
    def answering(self) -> Mapping[str, Answering]:
        """By language."""
        if self._answering is None:
            prefill = self.options.prefill
            if prefill is None and not self.generates:
                trial = _Trial(self, generates=False)
                self._answering = self.call(lambda: answering.choose(trial, self.task))
            else:
                fixed = Answering.fixed(prefill or "", generates=self.generates)
                self._answering = dict.fromkeys(self.task.words or ["en"], fixed)
        return self._answering

    def under(self, options: Options) -> "Local":
        """The same weights in the same mode, for other items or another way of answering."""
        same_way = options.generate == self.options.generate
        return replace(self, options=options, _answering=self._answering if same_way else None)

    def as_templated(self) -> "Local":
        """A copy that needs no weights to say how it is asked: it scores after the options'
        prefill, and takes the template's word for a mode that is not yet known."""
        fixed = Answering.fixed(self.options.prefill or "", generates=False)
        ways = dict.fromkeys(self.task.words, fixed)
        return replace(self, _mode=self._mode or self.chat.mode, _answering=ways)

    def resume(self, manifest: Row) -> None:
        held = manifest.get("mode")
        if manifest.get("revision") != self.checkpoint.revision or self.options.prefill is not None:
            return
        if self.asked_mode not in (None, held) or self.completes != (held == "base"):
            return
        if held == "thinking" and self.chat.mode == "instruct" and self.chat.has_switch:
            return  # The run asked for a mode that is not this model's default.
        self._mode = held
        generation = manifest.get("generation") or {}
        self._unlimited_top_k |= manifest.get("format") == 1 and generation.get("top_k") == 0
        if self.generates or generation:
            return
        # Format 1 scored every row at once.
        ways = manifest.get("answering") or {code: {"way": "scored"} for code in self.task.words}
        if ways.keys() >= self.task.words.keys():
            self._answering = {code: Answering(**ways[code]) for code in self.task.words}

    def scores_as_format_1(self) -> bool:
        """Whether the labels have the tokens that they have alone, which format 1 scored."""
        if self.generates:
            return True
        alone = {
            code: tuple(
                tuple(dict.fromkeys(map(self.chat.tokens, strings)))
                for strings in self._label_strings(code).values()
            )
            for code in self.task.words
        }
        return all(p.labels == alone[p.language] for p in self.encode(self.task.trials))

    @property
    def name(self) -> str:
        edits = "".join(f" +{intervention.name}" for intervention in self.interventions)
        return f"{self.checkpoint.short_name}:{self.mode}{edits}"

    @property
    def identity(self) -> Row:
        hardware = self.hardware(generates=self.generates)
        device = "cpu" if self.weights.cluster else hardware.device
        ways = self.answering
        chosen = any(way.prefill or way.label_probability is not None for way in ways.values())
        return {
            "revision": self.checkpoint.revision,
            "mode": self.mode,
            "dtype": hardware.dtype,
            "edits": [edit.identity(self.sites, device) for edit in self.interventions],
            **self.shared_identity,
            "labels": {code: self._label_strings(code) for code in self.task.words},
            **({"prefill": {code: way.prefill for code, way in ways.items()}} if chosen else {}),
            "generation": self.generation,
        }

    def _label_strings(self, language: str) -> dict[str, list[str]]:
        prefill = self.answering[language].prefill
        gap = self.chat.gap(prefill or ":", prefill, language)
        words = self.task.words[language]
        return {verdict: [gap + word for word in own] for verdict, own in words.items()}

    @property
    def generation(self) -> Row | None:
        if not self.generates:
            return None
        budget = {"max_tokens": self.budget(self.mode), "force_answer": self.options.force_answer}
        return budget | asdict(self.sampling)

    @property
    def sampling(self) -> Sampling:
        advice, given = self.checkpoint.generation_config, self.options.sampling
        if self._unlimited_top_k:
            given = {"top_k": 0} | given
        sampling = Sampling.advised(advice, thinking=self.mode == "thinking", given=given)
        if sampling.temperature == 0 and self.options.samples > 1:
            raise UserError("Greedy samples would all be the same. Set --temperature above 0.")
        return sampling

    @property
    def facts(self) -> Row:
        taught = modes.training_manifest(self.checkpoint)
        return {
            "model": self.checkpoint.name,
            "parameters": self.checkpoint.parameters,
            "device": self.hardware().device,
            **({"precision": "tf32"} if self.hardware().precision == "tf32" else {}),
            "answering": {code: asdict(way) for code, way in self.answering.items()},
            **({} if taught.get("plant") is None else {"plant": taught["plant"]}),
        }

    def check(self, questions: Sequence[Askable]) -> None:
        options = self.options
        likely = options.generate or options.prompt == "cot" or self.chat.mode == "thinking"
        self.hardware(generates=likely).require_fit(self.checkpoint)
        spans = ("all", "prompt", "answer", *options.positions)
        for edit in self.interventions:
            require_choice("position", edit.position, spans)
        wordiest = self.require_plain(questions, self.chat.require_plain)
        self._encode(wordiest, options.prefill or "")
        tuned = options.sampling or options.max_tokens or options.force_answer
        if (tuned or options.samples > 1) and not (likely or self.generates):
            raise UserError("Sampling and budget options apply to replies. Add --generate.")

    def hardware(self, *, generates: bool = False) -> Hardware:
        return self.weights.hardware(generates=generates)

    def model(self, *, generates: bool = False) -> Model:
        return self.weights.model(generates=generates)

    def load(self) -> None:
        self.call(lambda: self.model(generates=self.generates).packs(1))

    def unload(self) -> None:
        self.weights.unload()

    def map(
        self, job: Callable[[Sequence[T]], Iterable[R]], inputs: Sequence[T], size: int
    ) -> Iterator[R]:
        """All work that needs the weights goes through here, so that a cluster can do it.

        There the inputs go in shards of `size`, and the results come in any order.
        """
        return self.weights.map(job, inputs, size)

    def call(self, job: Callable[[], R]) -> R:
        return next(self.map(lambda _: [job()], [None], 1))

    @property
    def batch_scale(self) -> int:
        """A GPU is given this many times what a CPU is, between two writes to the run."""
        return 1 if self.weights.machine.device == "cpu" else 4

    def basis(self, *, generates: bool = False) -> Tensor:
        return self.call(lambda: readout.basis(self.model(generates=generates)))

    @property
    def edits(self) -> list[Edit]:
        return [edit.bind(self.sites, bit) for bit, edit in enumerate(self.interventions)]

    def encode(self, questions: Sequence[Askable]) -> list[Encoded]:
        ways = {code: way.prefill for code, way in self.answering.items()}
        return self._encoder.encode(
            [(q, self.text(q), ways.get(q.language, "")) for q in questions]
        )

    def _encode(self, questions: Sequence[Askable], prefill: str) -> list[Encoded]:
        asked = [(question, self.text(question), prefill) for question in questions]
        return self._encoder.encode(asked) if asked else []

    def continued(self, prompt: Encoded, reply: Text | str) -> Encoded:
        """The prompt and then the start of a saved reply, with the labels as they follow that."""
        return self._encoder.continued(prompt, Text(reply, {}) if isinstance(reply, str) else reply)

    def query(
        self, prompt: Encoded, positions: Sequence[str] = (), *, asked: Encoded | None = None
    ) -> Query:
        """With the tokens marked that each intervention applies to. For a prompt that is
        `continued`, those are among the tokens that were `asked`."""
        query = Query(prompt.tokens, prompt.labels, tuple(map(prompt.positions.get, positions)))
        for bit, intervention in enumerate(self.interventions):
            query = query.marked((asked or prompt).tokens_at(intervention.position), 1 << bit)
        return query

    def ask(self, questions: Sequence[Askable]) -> Iterator[Answered]:
        _ = self.answering  # Once, and not on each worker.
        if self.generates:
            return self.map(self._written, questions, _WRITTEN_TOGETHER * self.batch_scale)
        return self.map(self._scored, list(self.batches(questions)), 1)

    def batches(self, questions: Sequence[T], most: int | None = None) -> Iterator[Sequence[T]]:
        """Cut between groups where possible, since a group's items share most of their tokens."""
        size = min(_SCORED_TOGETHER * self.batch_scale, most or len(questions))
        groups = [getattr(question, "group", None) for question in questions]
        start = 0
        while start < len(questions):
            stop = min(start + size, len(questions))
            ends = range(stop, start + size // 2, -1)
            stop = next((i for i in ends if i == len(groups) or groups[i] != groups[i - 1]), stop)
            yield questions[start:stop]
            start = stop

    def _scored(self, batches: Sequence[Sequence[Askable]]) -> Iterator[Answered]:
        for batch in batches:
            yield self.score(self.encode(batch))[0]

    def score(
        self,
        prompts: Sequence[Encoded],
        sites: Sequence[Site] = (),
        positions: Sequence[str] = (),
        answered: Sequence[bool] | None = None,
    ) -> tuple[Answered, Scores]:
        """Answers by the labels, and activations from the same pass. Where the labels hold too
        little of the probability, the verdict is that of the likeliest reply, or there is none.

        `answered` says which prompts are to get an answer, if not all.
        """
        queries = [self.query(prompt, positions) for prompt in prompts]
        scores = score(self.model(), queries, sites=sites, edits=self.edits)
        rows, doubtful = {}, []
        scored = zip(prompts, scores.log_probs.tolist(), strict=True)
        for prompt, log_probs in compress(scored, answered or repeat(True)):
            way = self.answering[prompt.language]
            row = scored_fields(log_probs, self.task.words[prompt.language])
            if not way.trusts(row):
                row |= {"verdict": None, "status": "unclear"}
                doubtful += [] if way.way == "unanswered" else [prompt]
            rows[prompt.id] = {"prompt": prompt.text, "prompt_tokens": len(prompt.tokens), **row}
        queried = [(prompt, self.query(prompt)) for prompt in doubtful]
        for reply, fields in self._write(self.model(), queried, Sampling(), self.edits):
            rows[doubtful[reply.id].id] |= fields
        return list(rows.items()), scores

    def _written(self, questions: Sequence[Askable]) -> Iterator[Answered]:
        prompts = (prompt for batch in self.batches(questions) for prompt in self.encode(batch))
        queried = [(prompt, self.query(prompt)) for prompt in prompts]
        for i, fields in self.generate(queried, self.edits):
            yield [(questions[i].id, fields)]

    def generate(self, queried: Queried, edits: Sequence[Edit]) -> Iterator[tuple[int, Row]]:
        """Each prompt's index and reply, as it finishes. Its query has the marks for `edits`."""
        model = self.model(generates=True)
        for reply, fields in self._write(model, queried, self.sampling, edits):
            if self.options.force_answer and fields["status"] == "truncated":
                prompt = queried[reply.id][0]
                nothing = Encoded(prompt.id, prompt.language, "", (), {})
                ending = closing(fields["reply"], prompt.language, prompt.text)
                cue = self.continued(nothing, ending)
                query = Query((*reply.prompt, *reply.tokens, *cue.tokens), cue.labels)
                (log_probs,) = score(model, [query], edits=edits).log_probs.tolist()
                fields |= scored_fields(log_probs, self.task.words[prompt.language])
                fields["forced"] = True
            yield reply.id, fields

    def _write(
        self,
        model: Model,
        queried: Queried,
        sampling: Sampling,
        edits: Sequence[Edit] = (),
        budget: int | None = None,
    ) -> Iterator[tuple[Reply, Row]]:
        reserved = _FORCING_TOKENS if self.options.force_answer else 0
        budget = budget or self.budget(self.mode)
        writer = Writer(self.checkpoint, self.chat, self.stream, sampling, budget, reserved)
        for reply, text in writer(model, queried, edits):
            prompt = queried[reply.id][0]
            fields = self.read(text, prompt.language, finished=reply.finished)
            sizes = {"prompt_tokens": len(reply.prompt), "tokens": len(reply.tokens)}
            yield reply, {"prompt": prompt.text, **fields, **sizes}


class _Trial:
    """The model as its template has it and without edits, while its mode may be unknown."""

    def __init__(self, local: Local, generates: bool) -> None:
        self.local = replace(local.as_templated(), interventions=())
        self.generates = generates

    def label_probabilities(self, questions: Sequence[Askable], prefill: str) -> list[float]:
        local = self.local
        queries = list(map(local.query, local._encode(questions, prefill)))
        log_probs = score(local.model(generates=self.generates), queries).log_probs
        return log_probs.exp().sum(1).tolist()

    def greedy_replies(self, questions: Sequence[Askable], budget: int | None) -> list[Row]:
        local = self.local
        queried = [(p, local.query(p)) for p in local._encode(questions, "")]
        model = local.model(generates=self.generates)
        return [row for _, row in local._write(model, queried, Sampling(), budget=budget)]
