"""The command that is being run, as a run records it: with no secret, and fit to run again."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import ParamSpec, TypeVar

from darapti.options import key_values

P = ParamSpec("P")
R = TypeVar("R")
_WORDS: ContextVar[Sequence[str] | None] = ContextVar("command", default=None)
_KEY_VALUE = ("--server-option", "--template-option")
_REPEATED = (*_KEY_VALUE, "--thought")
_MAY_BE_SECRET = (*_KEY_VALUE, "--api-key-env")
_HIDDEN = "[secret]"


@contextmanager
def running(words: Sequence[str]) -> Iterator[None]:
    """The outermost command is the one that is recorded."""
    token = _WORDS.set(_WORDS.get() or words)
    try:
        yield
    finally:
        _WORDS.reset(token)


def recorded(verb: Callable[P, R]) -> Callable[P, R]:
    """A call of this verb is recorded as the command that does the same."""

    @wraps(verb)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        bound = signature(verb).bind(*arguments, **options)
        words = [verb.__name__, *map(_word, bound.args)]
        words += [word for name, value in bound.kwargs.items() for word in _option(name, value)]
        with running(words):
            return verb(*arguments, **options)

    return call


def _word(value: object) -> str:
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, Mapping):
        return ",".join(f"{key}={entry}" for key, entry in value.items())
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ",".join(map(_word, value))
    # An object, such as an estimator, has no spelling in a shell, so it keeps its own.
    return str(value)


def _option(name: str, value: object) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    if flag not in _REPEATED or isinstance(value, str):
        values = [_word(value)]
    elif isinstance(value, Mapping):
        values = [f"{key}={json.dumps(entry, default=str)}" for key, entry in value.items()]
    else:
        values = list(map(str, value)) if isinstance(value, Sequence) else []
    # A value that is empty or begins with a dash must be joined to its flag.
    return [w for v in values for w in ([f"{flag}={v}"] if v[:1] in "-" else [flag, v])]


def _flagged(words: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """For each word: the option that it is a value of, any joined flag, and the value."""
    flag = ""
    for word in words:
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            flag = name.replace("_", "-")
            yield (flag, name + equals, value) if equals else ("", "", word)
        else:
            yield flag, "", word


def line() -> str | None:
    """For a POSIX shell."""
    if (words := _WORDS.get()) is None:
        return None
    parts = list(_flagged(words))
    secrets = {os.environ.get(value, "") for flag, _, value in parts if flag == "--api-key-env"}
    secrets = {secret.strip() for secret in (*secrets, os.environ.get("OPENAI_API_KEY", ""))}
    shown = (
        head + (_without_secret(flag, value, secrets) if flag in _MAY_BE_SECRET else value)
        for flag, head, value in parts
    )
    return shlex.join(["darapti", *shown])


def _without_secret(flag: str, value: str, secrets: set[str]) -> str:
    from darapti.asking.connection import without_secrets  # Late: it imports the API's client.

    if flag not in _KEY_VALUE:  # A key may have been given in place of its variable's name.
        return value if value in os.environ or re.fullmatch("[A-Z][A-Z_]*", value) else _HIDDEN
    if not value.partition("=")[1]:
        return value
    given = key_values(value, flag[2:])
    ((key, kept),) = without_secrets(given, secrets).items()
    if kept == given[key]:
        return value
    return f"{key}={kept if isinstance(kept, str) else json.dumps(kept)}"


def files(*options: str) -> dict[str, Path]:
    """By option, those that the command names."""
    named = {flag[2:]: value for flag, _, value in reversed(list(_flagged(_WORDS.get() or ())))}
    return {o: Path(named[o]) for o in options if o in named and Path(named[o]).is_file()}
