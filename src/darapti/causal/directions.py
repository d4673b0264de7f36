"""Which probed run, and which of its contrasts, an intervention takes its direction from."""

from os import PathLike
from pathlib import Path

from darapti.asking.local import Local
from darapti.errors import UserError
from darapti.probing.directions import Direction
from darapti.probing.places import Place
from darapti.probing.probed import Probed
from darapti.probing.records import scanned
from darapti.progress import note
from darapti.rows import Row, digest, plain
from darapti.runs.folder import Folder


def open_probed(run: str | PathLike[str], contrast: str | None, usual: str) -> Probed:
    """By default the `usual` contrast if the run has it, and otherwise the run's first."""
    probed = Probed.open(run, contrast)
    return Probed.open(run, usual) if not contrast and usual in scanned(probed.probes) else probed


def direction_at(probed: Probed, place: Place) -> Direction:
    """The mean difference, where the run has it. A classifier's weights read a variable well, but
    lean away from the noise, and so from the direction in which the model writes it."""
    has_means = "mean-difference" in probed.estimators
    return probed.direction(place, "mean-difference" if has_means else probed.estimator)


def _as_probed(local: Local) -> Row:
    """What a probed run of this model, asked in this way, has in its manifest."""
    identity = local.as_templated().identity
    same = {name: identity[name] for name in ("revision", "mode", "dtype", "edits", "generation")}
    asked = local.options.identity(completion=local.completes)
    return plain({"kind": "benchmark", **same, **local.shared_identity, **asked})


def own_folder(local: Local, out: str | Path | None, *asked: object) -> Path:
    """Beside the steering run, and named for all that is asked, so that it is no other's."""
    name = f"probe-for-steer-{digest(plain([_as_probed(local), local.options.inherited, asked]))}"
    return (Path(out).parent if out else Path("runs")) / name[:-10]


def earlier_probe(local: Local, contrast: str, site: str | None) -> Probed | None:
    """A run under runs/ that already has the direction. It is only read."""
    wanted, given = _as_probed(local), plain(local.options.inherited)
    for file in sorted(Path("runs").glob("*/probes.json")):
        try:
            manifest = Folder(file.parent).manifest
            if manifest.get("given", given) == given and wanted.items() <= manifest.items():
                probed = Probed.open(file.parent, contrast)
                probed.best(site)
                note(f"Steering with the direction in {file.parent}.")
                return probed
        except UserError:  # It lacks that contrast or site, or is damaged.
            continue
    return None
