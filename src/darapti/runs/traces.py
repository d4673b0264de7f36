"""`--traces`: the replies of an earlier run, replayed in place of generating them again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from darapti.asking.backend import Backend
from darapti.asking.thinking import as_in_template, split_reply
from darapti.errors import UserError
from darapti.options import Options
from darapti.rows import Row, digest
from darapti.runs.folder import Folder
from darapti.runs.settings import settings_of
from darapti.stimuli.item import Item


@dataclass(frozen=True)
class Traces:
    folder: Folder

    @classmethod
    def at(cls, path: str | Path) -> "Traces":
        folder = Folder(Path(path))
        if not folder.manifest.get("generation") or "prompts" not in folder.manifest:
            raise UserError(f"{folder.path} holds no generated replies. Name a run of `evaluate`.")
        return cls(folder)

    def as_asked(self, given: Mapping[str, Any]) -> Options:
        """The options under which the traces were made. `forms` may narrow the traces' own."""
        manifest = self.folder.manifest
        options = settings_of(self.folder, {**given, "generate": True})
        asked = options.identity(completion=manifest["mode"] == "base") | {"system": options.system}
        for name in ("terms", "items", "template", "prompts", "system"):
            if asked.get(name) != manifest.get(name):
                raise UserError(
                    f"The traces in {self.folder.path} were made with other {name.rstrip('s')} "
                    "settings. Drop that option: the run's own are used."
                )
        return options

    def identity(self, backend: Backend) -> Row:
        manifest = self.folder.manifest
        if manifest.get("mode") not in (None, backend.mode):
            raise UserError(f"The traces were made as :{manifest['mode']}. Name that mode.")
        if manifest.get("mode") is None and backend.mode != "thinking":
            thought = [bool(split_reply(row.get("reply") or "")[0]) for row in self.folder.rows()]
            if 2 * sum(thought) > len(thought):
                raise UserError("The server's model thought in these traces. Name :thinking.")
        return {"traces": digest(manifest), "generation": manifest["generation"]}

    def rows(self, items: Iterable[Item], template: str = "") -> list[Row]:
        """Every sample and stated reading of these items. Thinking that a server sent apart gets
        the markers of the chat `template` under which it will be replayed."""
        asked = {item.stem for item in items}
        rows = [row for row in self.folder.rows() if row["status"] != "error"]
        if not (rows := [row for row in rows if Item.from_row(row).stem in asked]):
            raise UserError(
                f"{self.folder.path} holds no replies to these items. Check --forms, or run its "
                "command again with more --triplets."
            )
        if "server" not in self.folder.manifest:
            return rows
        return [row | {"reply": as_in_template(row["reply"], template)} for row in rows]
