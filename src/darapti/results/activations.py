"""A run's stored activations, for analyses of the user's own."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from darapti.errors import UserError, require_choice
from darapti.probing import stored
from darapti.runs.activations import Array, key
from darapti.runs.folder import Folder


class WithActivations:
    path: Path

    def activations(self, site: str | int, position: str = "answer") -> tuple[Array, Any]:
        """An array [item, feature] or [item, head, feature], and a frame with a row for each item.

        A number stands for that layer's residual stream. Items that lack the position are left out.
        """
        folder = Folder(self.path)
        store = stored.activations_of(folder)
        held = [name.split("|", 1) for name in store.keys() if ".lens|" not in name]  # noqa: SIM118
        if not held:
            raise UserError(
                f"{self.path} holds no activations. Use `probe`, or `evaluate --sites`."
            )
        site = site if isinstance(site, str) else f"blocks.{site}.hook_resid_post"
        sites = sorted({name for name, _ in held}, key=lambda s: (int(re.findall(r"\d+", s)[0]), s))
        require_choice("site", site, sites)
        require_choice("position", position, sorted(at for name, at in held if name == site))
        ids = set(store.ids(key(site, position)))
        rows = [row for row in stored.rows_read(folder) if row["id"] in ids]
        array = store.read(key(site, position), [row["id"] for row in rows])
        present = np.isfinite(array).all(axis=tuple(range(1, array.ndim)))
        return array[present], pd.DataFrame(rows)[present].reset_index(drop=True)
