"""The options that the commands and the Python API share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from darapti.errors import UserError, require_positive
from darapti.stimuli.item import Item, repeated
from darapti.stimuli.options import ItemOptions
from darapti.stimuli.own_file import read_examples


def key_values(given: Mapping[str, object] | Sequence[str], option: str) -> dict[str, object]:
    """From KEY=VALUE texts. A value is read as JSON where it is that, and is text otherwise."""
    if isinstance(given, Mapping):
        return dict(given)
    found: dict[str, object] = {}
    for text in [given] if isinstance(given, str) else given:
        key, equals, value = text.partition("=")
        if not (key.strip() and equals):
            raise UserError(f"--{option} takes KEY=VALUE, as in reasoning_effort=low.")
        try:  # A template would take the text "False" for true.
            found[key.strip()] = json.loads(_AS_JSON.get(value.strip(), value))
        except ValueError:
            found[key.strip()] = value
    return found


_AS_JSON = {"True": "true", "False": "false", "None": "null"}


@dataclass(frozen=True, kw_only=True)
class ModelOptions(ItemOptions):
    system: str | None = None
    """A system prompt, in place of the chat template's own."""
    prefill: str | None = None
    """How the reply begins. By default nothing; but where the labels then hold under half of the
    probability, a lead-in to them, and failing that a reply is generated."""
    examples: Path | None = None
    """A table of labelled arguments, laid out as for --items, to show as turns before each."""
    template_option: Sequence[str] = ()
    """KEY=VALUE for the chat template, such as reasoning_effort=low. Repeat it for more."""
    dtype: str = "auto"
    """float32, bfloat16 or float16. By default float32 where it fits, as TF32 on a GPU."""
    device: str = "auto"
    """cpu, cuda, cuda:N or mps."""
    seed: int = 0
    """For sampling and permutations."""

    FILES: ClassVar = ("terms", "template", "items", "examples")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.seed < 2**32:
            raise UserError(f"seed must be from 0 to {2**32 - 1}, not {self.seed}.")
        _ = self.template_options, self.worked_examples

    @cached_property
    def template_options(self) -> dict[str, object]:
        return key_values(self.template_option, "template-option")

    @cached_property
    def worked_examples(self) -> Sequence[tuple[Item, bool, str | None]]:
        """Each with its label, and its reply if the file has one."""
        if not self.examples:
            return ()
        return read_examples(self.examples, self.columns, self.language_codes)

    @property
    def files(self) -> dict[str, Path]:
        """By option. A run keeps a copy of each."""
        named = {name: getattr(self, name, None) for name in self.FILES}
        return {name: Path(file) for name, file in named.items() if isinstance(file, str | Path)}

    @property
    def inherited(self) -> dict[str, object]:
        """What a command that takes this run needs, and the run's identity does not give."""
        given = {"prefill": self.prefill, "template_option": self.template_options or None}
        given |= {"dtype": self.dtype, "columns": self.columns}
        return {name: value for name, value in given.items() if value is not None}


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
    api_key_env: str | None = None
    """The environment variable with the server's key. OPENAI_API_KEY goes to OpenAI alone."""
    server_option: Sequence[str] = ()
    """KEY=VALUE for each request, such as reasoning_effort=low. Repeat it for more."""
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
            self.require_defaults(["ray", "force_answer"], "to --server")
        elif self.server_options:
            raise UserError("--server-option does not apply without --server. Drop it.")
        if not self.ray:
            self.require_defaults(["workers", "gpus"], "without --ray")
        if not (self.temperature is None or 0 <= self.temperature < 100):
            raise UserError(f"temperature must be from 0 to 100, not {self.temperature}.")
        if not (self.top_p is None or 0 < self.top_p <= 1):
            raise UserError(f"top-p must be above 0 and at most 1, not {self.top_p}.")
        if (self.top_k or 0) < 0:
            raise UserError(f"top-k must be 0 or more, not {self.top_k}.")

    def build_items(self, *, readings: bool = False) -> list[Item]:
        return repeated(super().build_items(readings=readings), self.samples)

    @cached_property
    def server_options(self) -> dict[str, object]:
        return key_values(self.server_option, "server-option")

    @property
    def sampling(self) -> dict[str, float]:
        """The settings that override the advised ones."""
        given = {"temperature": self.temperature, "top_p": self.top_p, "top_k": self.top_k}
        return {name: value for name, value in given.items() if value is not None}

    def budget(self, mode: str | None) -> int:
        usual = {"base": 64, "instruct": 512}.get(mode or "", 8192)
        return self.max_tokens or (max(usual, 2048) if self.prompt == "cot" else usual)
