"""The options that the commands and the Python API share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from darapti.benchmark.items import Item, Pattern, build_items, select_patterns
from darapti.benchmark.languages import language_code
from darapti.benchmark.prompts import Prompt
from darapti.benchmark.terms import Triplet, balanced_sample, read_triplets, triplets_of_languages
from darapti.errors import UserError, require_positive
from darapti.files import read_text
from darapti.logic.notations import notation_name

OF_THE_BENCHMARK = ("terms", "triplets", "forms", "prompt", "wording", "template")


def listed(names: str | Sequence[str], what: str = "") -> list[str]:
    """A list of names, or one string with commas. If `what` is given it may not be empty."""
    parts = names.split(",") if isinstance(names, str) else names
    found = list(dict.fromkeys(part.strip() for part in parts if part.strip()))
    if what and not found:
        raise UserError(f"No {what} were named. Name at least one.")
    return found


@dataclass(frozen=True, kw_only=True)
class ItemOptions:
    terms: Path | None = None
    """A table of your own triplets, with the columns minor, middle, major, language and empty."""
    triplets: int | None = None
    """How many triplets in each language, non-empty and empty in turn."""
    languages: str | None = None
    """Such as en,zh. By default every language of --terms, or else en and zh."""
    forms: str = "controls"
    """paper (its 24), bare (with 23 control forms), controls (with existence pairs too), all, or
    a list such as AAA-1,AAI-3,AAI-3+middle."""
    prompt: str = "baseline"
    """baseline, prior-check or cot."""
    wording: int = 0
    """Which of the three wordings of the question: 0, 1 or 2."""
    template: Path | None = None
    """A text file with your own question, holding {argument}."""
    notation: str = "NL"
    """How the argument is written: NL, FOL, CLIF and so on, or a combination such as NL+CLIF."""

    def __post_init__(self) -> None:
        require_positive(triplets=self.triplets)
        _ = self.asking, self.patterns, self.sample  # Mistakes show before any model is touched.

    @cached_property
    def notations(self) -> list[str]:
        """Only `evaluate --arguments` takes more than one."""
        return list(dict.fromkeys(map(notation_name, listed(self.notation, "notations"))))

    def require_one_notation(self) -> None:
        if len(self.notations) > 1:
            raise UserError("Name one notation for each run, and `compare` the runs.")

    @cached_property
    def asking(self) -> Prompt:
        template = read_text(self.template) if self.template else None
        return Prompt(self.prompt, self.wording, template, self.notations[0])

    @cached_property
    def patterns(self) -> list[Pattern]:
        return select_patterns(listed(self.forms, "forms"))

    @cached_property
    def language_codes(self) -> list[str]:
        if self.languages is None:
            return sorted({triplet.language for triplet in self.all_triplets})
        return sorted({language_code(name) for name in listed(self.languages, "languages")})

    @cached_property
    def all_triplets(self) -> list[Triplet]:
        if self.terms or self.languages is None:
            return read_triplets(self.terms)
        return [*read_triplets(), *triplets_of_languages(self.language_codes)]

    @cached_property
    def sample(self) -> list[Triplet]:
        return balanced_sample(self.all_triplets, self.language_codes, self.triplets)

    def items(self, *, readings: bool = False) -> list[Item]:
        self.require_one_notation()
        self.asking.require_distinct(self.sample, self.patterns)
        return build_items(self.sample, self.patterns, samples=self._samples, readings=readings)

    @property
    def _samples(self) -> int:
        return 1

    def require_defaults(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            if getattr(self, name) != getattr(type(self), name):
                raise UserError(f"--{name.replace('_', '-')} does not apply {reason}. Drop it.")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(ItemOptions):
    system: str | None = None
    """A system prompt, in place of the chat template's own."""
    dtype: str = "auto"
    """float32, bfloat16 or float16. By default float32 where it fits."""
    device: str = "auto"
    """cpu, cuda, cuda:N or mps."""
    seed: int = 0
    """For sampling, permutations and random weights."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.seed < 2**32:
            raise UserError(f"seed must be from 0 to {2**32 - 1}, not {self.seed}.")


@dataclass(frozen=True, kw_only=True)
class Options(ModelOptions):
    generate: bool = False
    """Generate replies rather than score the labels. Thinking, cot and servers always do."""
    samples: int = 1
    """Replies for each item."""
    max_tokens: int | None = None
    """A reply's budget. By default 8192 for thinking, 2048 for cot, 64 for base, else 512."""
    force_answer: bool = False
    """At the budget, end the thinking and score the labels. Such rows are marked `forced`."""
    temperature: float | None = None
    """0 is greedy. By default what the checkpoint or the server advises, as are the next two."""
    top_p: float | None = None
    """Sample from the likeliest tokens that hold this much of the probability."""
    top_k: int | None = None
    """Sample from this many of the likeliest tokens; 0 for no limit."""
    server: str | None = None
    """The address of an OpenAI-compatible API, such as http://localhost:8000/v1."""
    api_key_env: str = "OPENAI_API_KEY"
    """The environment variable that holds the server's key."""
    concurrency: int = 8
    """Requests that are open at once."""
    ray: str | None = None
    """Run on Ray: local, auto (the cluster that this node is in), or a head node's address."""
    workers: int | None = None
    """Ray workers. By default as many as there are GPUs for, or else one for each node."""
    gpus: int = 1
    """GPUs for each Ray worker. A model too large for one lies across them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        counts = ("samples", "max_tokens", "concurrency", "workers", "gpus")
        require_positive(**{name: getattr(self, name) for name in counts})
        if self.server:
            self.require_defaults(["ray"], "to --server")
        if not self.ray:
            self.require_defaults(["workers", "gpus"], "without --ray")
        if not (self.temperature is None or 0 <= self.temperature < 100):
            raise UserError(f"temperature must be from 0 to 100, not {self.temperature}.")
        if not (self.top_p is None or 0 < self.top_p <= 1):
            raise UserError(f"top-p must be above 0 and at most 1, not {self.top_p}.")
        if (self.top_k or 0) < 0:
            raise UserError(f"top-k must be 0 or more, not {self.top_k}.")

    @property
    def _samples(self) -> int:
        return self.samples

    @property
    def sampling(self) -> dict[str, float]:
        """The settings that override the advised ones."""
        given = {"temperature": self.temperature, "top_p": self.top_p, "top_k": self.top_k}
        return {name: value for name, value in given.items() if value is not None}

    def budget(self, mode: str | None) -> int:
        usual = {"base": 64, "instruct": 512}.get(mode or "", 8192)
        return self.max_tokens or (max(usual, 2048) if self.prompt == "cot" else usual)
