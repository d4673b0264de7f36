"""What the commands have in common."""

import json as json_module
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from cyclopts import App, Parameter

import darapti
from darapti.options import Options
from darapti.stimuli.options import ItemOptions

app = App(
    name="darapti",
    help=darapti.__doc__,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)
Rule = Literal["defined", "published"]
Flat = Parameter(name="*")


@Flat
@dataclass(frozen=True, kw_only=True)
class Output:
    out: Path | None = None
    """The run's folder. By default one under runs/, named for the run."""
    json: bool = False
    """Print the result alone, as JSON."""


OUTPUT = Output()


class _Typed:
    typed: dict[str, Any]

    def __new__(cls, **typed: Any) -> Self:
        options = super().__new__(cls)
        object.__setattr__(options, "typed", typed)
        return options


@dataclass(frozen=True, kw_only=True)
class GivenOptions(Options, _Typed):
    """It knows which options the user typed. The rest may come from a run."""

    def __post_init__(self) -> None:
        """The verb checks them, once they are complete."""


Shared = Annotated[GivenOptions | None, Flat]


def given(options: ItemOptions | None) -> dict[str, Any]:
    if isinstance(options, GivenOptions):
        return options.typed
    return asdict(options) if options else {}


def show(result: Any, json: bool) -> None:
    print(json_module.dumps(result.to_dict(), ensure_ascii=False) if json else result)
