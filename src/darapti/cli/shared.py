"""What the commands have in common."""

import json as json_module
from dataclasses import asdict, dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, Literal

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


class _Given:
    """The command line builds a namespace in place of the options, which holds those alone that
    the user gave. The rest may then come from a run."""

    def __new__(cls, **given: Any) -> Any:
        return SimpleNamespace(**given)


@dataclass(frozen=True, kw_only=True)
class GivenOptions(Options, _Given): ...


Shared = Annotated[GivenOptions | None, Flat]


def given(options: object) -> dict[str, Any]:
    if isinstance(options, ItemOptions):
        return asdict(options)
    return dict(vars(options)) if options else {}


def show(result: Any, json: bool) -> None:
    print(json_module.dumps(result.to_dict(), ensure_ascii=False) if json else result)
