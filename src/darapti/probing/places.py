"""Where in a model a probe reads."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from darapti.runs.activations import Array, key


class PlaceFields(TypedDict):
    site: str
    layer: int
    position: str
    head: int | None


@dataclass(frozen=True)
class Place:
    site: str
    position: str
    head: int | None = None

    @classmethod
    def of(cls, fields: PlaceFields) -> "Place":
        return cls(fields["site"], fields["position"], fields["head"])

    @property
    def fields(self) -> PlaceFields:
        return PlaceFields(site=self.site, layer=self.layer, position=self.position, head=self.head)

    @property
    def layer(self) -> int:
        return int(self.site.split(".")[1])

    @property
    def kind(self) -> str:
        """The site without its layer, such as `resid_post`."""
        return self.site.rpartition(".hook_")[2]

    @property
    def key(self) -> str:
        return key(self.site, self.position)

    def is_in_line_with(self, other: "Place") -> bool:
        """Whether at most the layer differs. A head has no counterpart in another layer."""
        are_whole = self.head is None and other.head is None
        return are_whole and (self.kind, self.position) == (other.kind, other.position)

    def pick(self, activations: Array) -> Array:
        return activations if self.head is None else np.ascontiguousarray(activations[:, self.head])

    def direction_key(self, contrast: str, estimator: str) -> str:
        return f"{contrast}|{estimator}|{self.key}" + ("" if self.head is None else f"|{self.head}")

    def __str__(self) -> str:
        head = "" if self.head is None else f" head {self.head}"
        site = f"layer {self.layer}" if self.kind == "resid_post" else self.site
        return f"{site}{head}, at the {self.position} token"
