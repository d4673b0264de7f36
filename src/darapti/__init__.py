"""Which logic does a language model follow, and where in the network does that choice live?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from darapti import terms as terms
    from darapti.api.check import check as check
    from darapti.api.compare import compare as compare
    from darapti.api.dry_run import dry_run as dry_run
    from darapti.api.evaluate import evaluate as evaluate
    from darapti.api.finetune import finetune as finetune
    from darapti.api.interchange import interchange as interchange
    from darapti.api.items import items as items
    from darapti.api.patch import patch as patch
    from darapti.api.probe import probe as probe
    from darapti.api.score import score as score
    from darapti.api.steer import steer as steer
    from darapti.api.study import study as study
    from darapti.api.trace import trace as trace
    from darapti.api.translate import translate as translate
    from darapti.asking.edits import intervene as intervene
    from darapti.behaviour.published import published as published
    from darapti.errors import UserError as UserError
    from darapti.probing.probed import load_direction as load_direction
    from darapti.results.opening import load as load
    from darapti.results.opening import report as report

_VERBS = """check compare dry_run evaluate finetune interchange items patch probe score steer study
trace translate"""
# Names are imported on first use, so that what needs no model does not wait for torch.
_MODULES = {verb: f"api.{verb}" for verb in _VERBS.split()} | {
    "UserError": "errors",
    "intervene": "asking.edits",
    "load": "results.opening",
    "load_direction": "probing.probed",
    "published": "behaviour.published",
    "report": "results.opening",
}


def __getattr__(name: str) -> Any:
    if name == "terms":
        return import_module("darapti.terms")
    if name not in _MODULES:
        raise AttributeError(f"module 'darapti' has no attribute {name!r}")
    return getattr(import_module(f"darapti.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_MODULES, "terms"])
