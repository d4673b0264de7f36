"""What is known of one checkpoint: its answers, its probe and the tests of it, in a few words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from darapti.causal.records import PatchingMetrics
from darapti.probing.places import Place
from darapti.probing.records import HEADLINE, ContrastResult, chosen_place
from darapti.reporting import patching, verdicts
from darapti.reporting.sections import UNTESTED, Data

OBSTACLES = {
    "no-verdicts": "untestable: no verdicts",
    "few": "untestable: too few items",
    "no-task": "no: fails the task",
    "ignored": "no: verdicts ignore it",
}
"""By the cause that kept an interchange test from judging any swap."""
# A manifest leaves out some of these where they are unset.
_ASKING = """revision edits items notation prompt wording template system examples template_options
answers"""


@dataclass(frozen=True)
class Checkpoint:
    name: str
    manifest: Data
    metrics: Data
    """Of its answers. Empty if it was only probed."""
    probes: Data
    contrast: str | None
    """The variable that `represented` and `used` speak of."""
    tests: Sequence[Data]
    """The causal runs on this checkpoint alone, each with its manifest and metrics."""
    learning: Data | None = None
    """How a copy of it took to modern logic, if one was taught."""

    @classmethod
    def of(cls, run: Data, contrast: str | None, causal: Sequence[Data] = ()) -> "Checkpoint":
        manifest = run["manifest"]
        tests = [test for test in causal if _is_of(test["manifest"], manifest)]
        found = run.get("metrics") or {}, run["probes"] or {}
        return cls(run["name"], manifest, *found, contrast, tests, run.get("learning"))

    @property
    def overall(self) -> Data:
        return self.metrics.get("overall", {})

    @property
    def result(self) -> ContrastResult | None:
        return self.probes.get("contrasts", {}).get(self.contrast)

    @property
    def layers(self) -> int:
        sites = (int(site.split(".")[1]) for site in self.probes["sites"])
        return self.probes.get("layers") or 1 + max(sites)

    @property
    def planted(self) -> int | None:
        """The layer at which the variable was planted, if this is a control."""
        return (self.manifest.get("plant") or {}).get("layer")

    @property
    def label(self) -> str:
        return self.name + ("" if self.planted is None else " (control)")

    @property
    def interchange(self) -> Data | None:
        """The metrics of the test of its own direction."""
        own = [
            metrics
            for manifest, metrics in self._tests("interchange")
            if manifest.get("contrast") == self.contrast
            and manifest.get("source_name") == self.manifest["name"]
            and manifest.get("source_revision") == self.manifest.get("revision")
        ]
        return max(own, key=lambda metrics: bool(metrics["used"]), default=None)

    def _tests(self, kind: str) -> list[tuple[Data, Data]]:
        return [(t["manifest"], t["metrics"]) for t in self.tests if t["manifest"]["kind"] == kind]

    @property
    def swaps(self) -> Data | None:
        """The interchange test, if it got as far as judging a swap."""
        test = self.interchange
        return test if test and test["cause"] not in OBSTACLES else None

    @property
    def is_own(self) -> bool:
        """Whether the contrast is the user's, which may have the name of a built-in one."""
        return bool(self.result and self.result.get("own"))

    @property
    def is_found(self) -> bool:
        return bool(self.result and self.result["found"])

    @property
    def is_used(self) -> bool:
        return bool(self.interchange and self.interchange["used"])

    @property
    def task(self) -> str:
        return verdicts.task_cell(self.overall) if self.overall else UNTESTED

    @property
    def logic(self) -> str:
        return verdicts.logic_cell(self.overall) if self.overall else UNTESTED

    @property
    def represented(self) -> str:
        if not self.result:
            return UNTESTED
        return "yes" if self.is_found else self.result["status"]

    @property
    def used(self) -> str:
        return used_cell(self.interchange) if self.interchange else UNTESTED

    @property
    def steps_to_learn(self) -> str:
        if not self.learning:
            return UNTESTED
        needed = self.learning["steps_to_learn"]
        return f"over {self.learning['steps']:,}" if needed is None else f"{needed:,}"

    @property
    def where(self) -> str:
        """By the strongest evidence that there is: a swap, a probe, or patching."""
        if self.interchange and self.is_used:
            return place_cell(self.interchange)
        if self.result and self.is_found:
            return place_cell({**self.result, **_stretch(self.result)})
        for manifest, metrics in self._tests("patching"):
            if place := patching.place(manifest, cast(PatchingMetrics, metrics)):
                return f"patching: {place}"
        return UNTESTED


def used_cell(interchange: Data) -> str:
    return "yes" if interchange["used"] else OBSTACLES.get(interchange["cause"], "not shown")


def place_cell(place: Data) -> str:
    first, last = place["layer"], place.get("last_layer", place["layer"])
    layers = f"layer {first}" if first == last else f"layers {first}–{last}"
    head = "" if place.get("head") is None else f", head {place['head']}"
    return f"{layers}{head}, {place['position']}"


def _stretch(result: ContrastResult) -> Data:
    """The unbroken run of layers, about the chosen one, in which a direction is found. Which of
    them is chosen is mostly chance, and two checkpoints would seem to differ by it."""
    places = (Place.of(curve) for curve in result["curves"] if curve.get("found"))
    found = {place.layer for place in places if place.is_in_line_with(chosen_place(result))}
    first = last = result["layer"]
    while first - 1 in found:
        first -= 1
    while last + 1 in found:
        last += 1
    return {"layer": first, "last_layer": last}


def _is_of(test: Data, run: Data) -> bool:
    """Two runs of one name may differ in their weights or in how they are asked."""
    name = test.get("target_name") or test.get("name", "").removeprefix("patch ")
    alike = all((test.get(key) or None) == (run.get(key) or None) for key in _ASKING.split())
    languages = test.get("tested_in") or test.get("languages", ())
    alike &= set(languages) <= set(run.get("languages", ()))
    return name == run["name"] and alike and not test.get("source")


def main_contrast(runs: Sequence[Data]) -> str | None:
    """A user's own comes first, and then the headline, and then any that was found."""
    results = [
        entry for run in runs if run["probes"] for entry in run["probes"]["contrasts"].items()
    ]

    def rank(entry: tuple[str, ContrastResult]) -> tuple[bool, ...]:
        name, result = entry
        counts = "curves" in result and result["status"] != "never counts"
        return (
            bool(result.get("own")),
            counts,
            name == HEADLINE,
            result["found"],
            name == "existence",
        )

    return max(results, key=rank)[0] if results else None
