"""The part of `compare` that reads two or more probed runs' activations."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from darapti.engine.readout import related
from darapti.errors import UserError
from darapti.probing import across, stored
from darapti.probing.contrasts import CONTRASTS, Own
from darapti.probing.counterparts import Renamed, counterparts
from darapti.probing.examples import argument_of, examples
from darapti.probing.probed import Probed
from darapti.probing.records import HEADLINE, Compared, Pair, ProbeTransfer, Refusal, scanned
from darapti.probing.search import CannotTell, Contrast, Settings, Store
from darapti.rows import Row
from darapti.runs.activations import Activations
from darapti.runs.folder import Folder

_LEFT_OUT = ("paper", "verdict", "emptiness")


@dataclass(frozen=True)
class _Run:
    name: str
    folder: Folder

    @cached_property
    def contrasts(self) -> list[str]:
        results = scanned(stored.read_probes(self.folder))
        return [name for name in results if name not in _LEFT_OUT or results[name].get("own")]

    @cached_property
    def store(self) -> Activations:
        return stored.activations_of(self.folder)

    @cached_property
    def rows(self) -> dict[str, Row]:
        return {row["id"]: row for row in stored.rows_read(self.folder)}

    def open(self, contrast: str) -> Probed:
        try:
            return Probed.open(self.folder.path, contrast)
        except UserError as error:
            raise CannotTell(str(error).rstrip(".")) from None


def compare_directions(folders: Mapping[str, Folder]) -> Compared:
    compared = Compared(pairs=[], transfer=[], refused=[])
    for one, other in combinations([_Run(*entry) for entry in folders.items()], 2):
        for contrast in (name for name in one.contrasts if name in other.contrasts):
            try:
                pair, transfers = _compare(contrast, one, other)
            except CannotTell as reason:
                refusal = Refusal(one=one.name, other=other.name, reason=str(reason))
                compared["refused"] += [] if refusal in compared["refused"] else [refusal]
                continue
            compared["pairs"].append(pair)
            compared["transfer"] += transfers
    return compared


def _compare(name: str, one: _Run, other: _Run) -> tuple[Pair, list[ProbeTransfer]]:
    runs = (one, other)
    if not all(run.store.keys() for run in runs):
        raise CannotTell("a run's activations are not on disk")
    first, second = probed = [run.open(name) for run in runs]
    if not related(first.basis, second.basis):
        raise CannotTell("the models are unrelated, so their directions have no basis in common")
    if not (places := [place for place in first.places if place in second.curves]):
        raise CannotTell("the runs were probed at different sites or positions")
    keys = frozenset(place.key for place in places)
    ones, others = (
        {id: row for id, row in run.rows.items() if not run.store.lacks(id, keys)} for run in runs
    )
    shared = [
        row
        for id, row in ones.items()
        if id in others and argument_of(row) == argument_of(others[id])
    ]
    stores: dict[str, Store] = {run.name: run.store for run in runs}
    same_text, how = _same_text(one, other, shared), "on the items they share"
    if not shared and name == HEADLINE:
        shared, ids = counterparts(ones.values(), others.values())
        stores[other.name], same_text = Renamed(other.store, ids), False
        how = "once the groups that share a term in either run are made one"
    if not shared:
        raise CannotTell("the runs share no items")
    settings = Settings(seed=one.folder.manifest["seed"])
    try:
        search = _contrast(first, second).search(examples(shared), settings)
    except CannotTell as reason:
        raise CannotTell(f"{how}, {reason}") from None
    whole = [place for place in places if place.head is None]
    curves = across.cosines(search, stores[one.name], stores[other.name], whole)
    names, transfers = [estimator.name for estimator in search.estimators], []
    for source, own in zip(runs, probed, strict=True):
        place = own.chosen if own.chosen in places else max(places, key=own.validation)
        estimator = names.index(own.estimator) if own.estimator in names else 0
        read = {run: place.pick(search.read(store, place.key)) for run, store in stores.items()}
        for target in runs:
            auroc = search.transfer(read[source.name], read[target.name], estimator)
            transfers.append(
                ProbeTransfer(contrast=name, source=source.name, target=target.name, auroc=auroc)
            )
    pair = Pair(one=one.name, other=other.name, contrast=name, same_text=same_text, curves=curves)
    return pair, transfers


def _contrast(first: Probed, second: Probed) -> Contrast:
    """A user's contrast is compared on the items that have one label in both runs."""
    if first.contrast in CONTRASTS and not first.result.get("own"):
        return CONTRASTS[first.contrast]
    return Own(first.contrast, dict(first.labels.items() & second.labels.items()))


def _same_text(one: _Run, other: _Run, shared: list[Row]) -> bool | None:
    """None where that is not known, since items that are read with no answer keep no prompt."""
    prompts = [(row.get("prompt"), other.rows[row["id"]].get("prompt")) for row in shared]
    known = [a == b for a, b in prompts if a and b]
    same_mode = one.folder.manifest["mode"] == other.folder.manifest["mode"]
    return all(known) if known else None if same_mode else False
