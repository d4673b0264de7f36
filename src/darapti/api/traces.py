"""`--traces`: the replies of an earlier run, replayed in place of generating them again."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from darapti.asking.subject import Subject
from darapti.errors import UserError
from darapti.logic.notations import NATURAL
from darapti.options import Options
from darapti.runs.folder import Folder, Row, digest
from darapti.stimuli.item import Item
from darapti.stimuli.syllogisms import pattern_name


@dataclass(frozen=True)
class Traces:
    folder: Folder

    @classmethod
    def at(cls, path: str | Path) -> "Traces":
        folder = Folder(Path(path))
        if not folder.manifest.get("generation") or "prompts" not in folder.manifest:
            raise UserError(f"{folder.path} holds no generated replies. Name a run of `evaluate`.")
        return cls(folder)

    def as_asked(self, options: Options) -> Options:
        """The options under which the traces were made. Terms and template files are the caller's,
        and `forms` may narrow the traces' own."""
        manifest, path = self.folder.manifest, self.folder.path
        forms = manifest["forms"]
        if options.forms != Options.forms:
            wanted = {pattern_name(str(form), term) for form, term in options.patterns}
            if not (forms := [form for form in forms if form in wanted]):
                raise UserError(f"{path} holds none of these --forms. Drop the option.")
        options = replace(
            options,
            **{name: manifest[name] for name in ("prompt", "wording", "system", "seed")},
            languages=",".join(manifest["languages"]),
            forms=",".join(forms),
            notation=manifest.get("notation", NATURAL),
            generate=True,
        )
        identity = options.identity(completion=manifest["mode"] == "base")
        for name in ("terms", "template"):
            if identity[name] != manifest[name]:
                raise UserError(f"Give the --{name} that {path} was made with.")
        return options

    def identity(self, subject: Subject) -> Row:
        manifest = self.folder.manifest
        if manifest.get("mode") not in (None, subject.chat.mode):
            raise UserError(f"The traces were made as :{manifest['mode']}. Name that mode.")
        return {"traces": digest(manifest), "generation": manifest["generation"]}

    def rows(self, items: Iterable[Item]) -> list[Row]:
        """Every sample and stated reading of these items."""

        def key(item: Item) -> Item:
            return replace(item, reading=None, sample=0)

        asked = set(map(key, items))
        rows = [row for row in self.folder.rows() if row["status"] != "error"]
        if not (rows := [row for row in rows if key(Item.from_row(row)) in asked]):
            raise UserError(
                f"{self.folder.path} holds no replies to these items. Run its command again, if "
                "need be with more --triplets."
            )
        return rows
