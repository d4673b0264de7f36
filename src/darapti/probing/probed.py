"""A probed run, as those who use its directions see it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from darapti.errors import UserError, require_choice
from darapti.probing import stored
from darapti.probing.contrasts import CONTRASTS
from darapti.probing.directions import Direction
from darapti.probing.examples import examples, terms_of
from darapti.probing.places import Place
from darapti.probing.records import (
    ContrastResult,
    Curve,
    Probes,
    chosen_place,
    estimators_of,
    scanned,
    vector_found,
)
from darapti.probing.search import CannotTell, Examples, Settings
from darapti.probing.stored import SavedExamples
from darapti.resampling import Floats
from darapti.rows import Row
from darapti.runs.activations import Array
from darapti.runs.folder import Folder
from darapti.stimuli.item import Item


@dataclass(frozen=True)
class Seen:
    """All that the directions were fitted or chosen on."""

    groups: frozenset[str]
    terms: frozenset[str]
    schemas: frozenset[str]

    def includes(self, item: Item) -> bool:
        """Whether it shares a group, a term or a schema with those."""
        factors = {"family": item.family, **item.factors}
        return (
            item.group in self.groups
            or not self.terms.isdisjoint(terms_of(factors))
            or (item.family == "crossed" and factors["schema"] in self.schemas)
        )


def saved_examples(given: Examples, rows: Sequence[Row]) -> SavedExamples:
    ids = set(given.seen)
    seen = [row for row in rows if row["id"] in ids]
    return SavedExamples(
        labels=given.labels,
        trained=given.trained,
        groups=sorted({row["group"] for row in seen}),
        terms=sorted({term for row in seen for term in terms_of(row)}),
        schemas=sorted({row["schema"] for row in seen if row["family"] == "crossed"}),
    )


@dataclass(frozen=True)
class Probed:
    folder: Folder
    probes: Probes
    contrast: str

    @classmethod
    def open(cls, run: str | PathLike[str], contrast: str | None = None) -> "Probed":
        """By default the run's first contrast that has directions."""
        folder = Folder(Path(run))
        _ = folder.manifest
        if not folder.has(stored.PROBES):
            raise UserError(f"{folder.path} holds no directions. Run `probe` first, or finish it.")
        probes = stored.read_probes(folder)
        if contrast is None:
            contrast = next(iter(scanned(probes) or probes["contrasts"]))
        require_choice("contrast", contrast, probes["contrasts"])
        if "curves" not in (result := probes["contrasts"][contrast]):
            raise UserError(
                f"{folder.path} has no `{contrast}` direction: {result['reason']}. Probe again "
                "with more items, or longer replies."
            )
        probed = cls(folder, probes, contrast)
        if not any(name.startswith(f"{contrast}|") for name in probed._names):
            raise UserError(
                f"{folder.path} has no `{contrast}` direction: {probed.estimator} has no `coef_`. "
                "Probe again without that estimator."
            )
        return probed

    @property
    def result(self) -> ContrastResult:
        return self.probes["contrasts"][self.contrast]

    @property
    def found(self) -> bool:
        return self.result["found"]

    @property
    def chosen(self) -> Place:
        return chosen_place(self.result)

    @property
    def estimator(self) -> str:
        """The one that was chosen."""
        return self.result["estimator"]

    @property
    def estimators(self) -> list[str]:
        return estimators_of(self.result)

    @cached_property
    def curves(self) -> dict[Place, Curve]:
        return {Place.of(curve): curve for curve in self.result["curves"]}

    @property
    def places(self) -> list[Place]:
        return list(self.curves)

    def best(self, site: str | None = None, position: str | None = None) -> Place:
        """The place with the best validation score, among those at this site and position."""
        fitting = [at for at in self.curves if site in (None, at.site)]
        if not fitting:
            raise UserError(f"{self.folder.path} has no direction at {site}. Probe that site.")
        if not (fitting := [at for at in fitting if position in (None, at.position)]):
            raise UserError(f"{self.folder.path} has no direction at {position}. Probe there.")
        return self.chosen if self.chosen in fitting else max(fitting, key=self.validation)

    def validation(self, place: Place) -> float:
        return self.curves[place]["choose"] or 0

    @cached_property
    def _names(self) -> frozenset[str]:
        with stored.opened_directions(self.folder) as file:
            return frozenset(file.keys())

    @cached_property
    def _metadata(self) -> dict[str, str]:
        with stored.opened_directions(self.folder) as file:
            return file.metadata()

    @cached_property
    def basis(self) -> Floats:
        with stored.opened_directions(self.folder) as file:
            return file.get_tensor("basis")

    def direction(self, place: Place | None = None, estimator: str | None = None) -> Direction:
        """By default the one that was chosen."""
        place, estimator = place or self.chosen, estimator or self.estimator
        require_choice("estimator", estimator, self.estimators)
        if (name := place.direction_key(self.contrast, estimator)) not in self._names:
            raise UserError(f"{self.folder.path} has no direction at {place.key}. Probe that site.")
        with stored.opened_directions(self.folder) as file:
            vector = torch.tensor(file.get_tensor(name))
        if place.head is not None:
            heads = vector.new_zeros(1 + max(at.head or 0 for at in self.curves), len(vector))
            heads[place.head], vector = vector, heads
        found = vector_found(self.result, self.curves[place], estimator)
        model, revision = self._metadata["model"], self._metadata["revision"]
        basis = torch.tensor(self.basis)
        return Direction(
            vector, self.contrast, place.site, place.position, found, model, revision, basis
        )

    @cached_property
    def _examples(self) -> SavedExamples:
        if "examples" in self._metadata:
            return json.loads(self._metadata["examples"])[self.contrast]
        return self._examples_of_format_1()

    def _examples_of_format_1(self) -> SavedExamples:
        """That format names only the triplets of each split, and keeps no labels of a user's."""
        splits = self.probes["splits"]
        probed, seen = set().union(*splits.values()), {*splits["fit"], *splits["choose"]}
        rows = [row for row in self.folder.rows() if row["triplet"] in probed]
        try:
            given = CONTRASTS[self.contrast].search(examples(rows), Settings()).examples
        except (KeyError, CannotTell):
            given = Examples({}, [], [])
        ids = [row["id"] for row in rows if row["triplet"] in seen]
        return saved_examples(Examples(given.labels, given.trained, ids), rows)

    @cached_property
    def seen(self) -> Seen:
        saved = self._examples
        return Seen(
            frozenset(saved["groups"]), frozenset(saved["terms"]), frozenset(saved["schemas"])
        )

    @property
    def labels(self) -> dict[str, bool]:
        """Of every item of the contrast, by id."""
        return self._examples["labels"]

    def training(self, place: Place) -> tuple[Array, Floats]:
        """[example, feature] of the whole site, and labels, that the directions were fitted on."""
        store, ids = stored.activations_of(self.folder), self._examples["trained"]
        if not ids or any(store.lacks(id, frozenset([place.key])) for id in ids):
            raise UserError("it needs stored activations, and labels for single items")
        labels = np.array([self.labels[id] for id in ids], np.float32)
        return store.read(place.key, ids).reshape(len(ids), -1), labels


def load_direction(
    run: str | PathLike[str],
    contrast: str | None = None,
    *,
    estimator: str | None = None,
    site: str | None = None,
    position: str | None = None,
    head: int | None = None,
) -> Direction:
    """From a probed run: by default its first contrast, at the place that the run chose.

    The default estimator is the contrast's first: `ridge` for `subject-exists`, and
    `mean-difference` for the others.
    """
    probed = Probed.open(run, contrast)
    chosen = probed.chosen
    if head is None and site in (None, chosen.site):
        head = chosen.head
    place = Place(site or chosen.site, position or chosen.position, head)
    return probed.direction(place, estimator or probed.estimators[0])
