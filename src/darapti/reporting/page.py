"""Write a report: one self-contained page, with its figures and tables beside it."""

import base64
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from darapti.files import write_whole
from darapti.reporting import latex, paper
from darapti.reporting.drawing import draw
from darapti.reporting.glossary import explained
from darapti.reporting.sections import Chart, Data, Overview, Section, Table
from darapti.runs.folder import remove_drawings
from darapti.tables import delimited_text

MOST_WORDS = 150
"""Before the main figure, the rows of the table aside."""


def named(sections: Sequence[Section]) -> Iterator[tuple[int, str, Table | Chart]]:
    """Each part that has content, with its section's index and a name of its own."""
    taken: list[tuple[type, str]] = []
    for index, section in enumerate(sections):
        for part in section.parts:
            if isinstance(part, Chart) or part.rows:
                taken.append((type(part), part.name))
                count = taken.count(taken[-1])
                yield index, part.name + (f"-{count}" if count > 1 else ""), part


def markdown(table: Table) -> str:
    header, *body = ([re.sub(r"([\\|<>*`$])", r"\\\1", c) for c in line] for line in table.lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *body))


def png(chart: Chart) -> bytes:
    stream = io.BytesIO()
    draw(chart).savefig(stream, format="png", dpi=150)
    return stream.getvalue()


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("darapti.reporting", "."), autoescape=True
    )
    environment.filters["with_code"] = _with_code
    return environment.get_template(name)


def opening(overview: Overview, finding: Sequence[str]) -> str:
    """For a notebook: how the page opens, and the finding folded under it."""
    shown = _template("opening.html").render(overview=overview, cautions=overview.cautions)
    detail = "".join(f"<p>{_with_code(text)}</p>" for text in finding)
    return f"{shown}<details><summary>In full</summary>{detail}</details>"


@dataclass(frozen=True)
class Page:
    title: str
    overview: Overview
    sections: Sequence[Section]
    manifest: Data
    methods: str = ""
    commands: str = ""

    @property
    def parts(self) -> list[tuple[int, str, Table | Chart]]:
        """The main figure and the overview's table come first, and are of no section: -1."""
        parts = list(named(self.sections))
        charts = [entry for entry in parts if isinstance(entry[2], Chart)]
        main = [entry for entry in charts if entry[1] == self.overview.figure] or charts[:1]
        first = [(-1, name, chart) for _, name, chart in main]
        first += [(-1, "overview", self.overview.table)] if self.overview.rows else []
        return first + [entry for entry in parts if not any(entry is chosen for chosen in main)]

    def write(self, folder: Path, paper_width: float | None = None) -> None:
        blocks: dict[int, list[Data]] = {index: [] for index in range(-1, len(self.sections))}
        files: dict[Path, str | bytes] = {}
        for index, name, part in (parts := self.parts):
            block: dict[str, object] = {"caption": part.caption}
            if isinstance(part, Table):
                exports = {"md": markdown(part), "csv": delimited_text(part.rows)}
                exports["tex"] = latex.table(name, part)
                files |= {folder / f"tables/{name}.{end}": text for end, text in exports.items()}
                block["rows"] = part.rows
            else:
                files[folder / "figures" / f"{name}.png"] = image = png(part)
                block["image"] = base64.b64encode(image).decode()
            blocks[index].append(block)
        if self.methods and (paper_width := paper_width or paper.width_of(folder)):
            files |= paper.files(folder, [part[1:] for part in parts], self.methods, paper_width)
        files[folder / "report.html"] = self._html(blocks).encode(errors="replace")
        remove_drawings(folder)
        for file, content in files.items():
            write_whole(file, content)

    def _html(self, blocks: dict[int, list[Data]]) -> str:
        overview = self.overview
        figure = next((block for block in blocks[-1] if "image" in block), None)
        early = self._cautions_that_fit() if figure else len(overview.cautions)
        folds = [
            (section, blocks[index], _terms(section.findings, blocks[index]))
            for index, section in enumerate(self.sections)
            if section.findings or blocks[index] or section.replies
        ]
        return _template("page.html").render(
            page=self,
            overview=overview,
            cautions=overview.cautions[:early],
            later_cautions=overview.cautions[early:],
            figure=figure,
            terms=_terms([overview.sentence, *overview.cautions], blocks[-1]),
            folds=folds,
        )

    def _cautions_that_fit(self) -> int:
        """The others stand right under the figure."""
        overview = self.overview
        headings = [f"{column} {meaning}" for column, meaning in overview.headings.items()]
        words = len(" ".join([self.title, overview.sentence, *headings]).split())
        for count, caution in enumerate(overview.cautions):
            if (words := words + len(caution.split())) > MOST_WORDS:
                return count
        return len(overview.cautions)


def _terms(findings: Sequence[str], blocks: Sequence[Data]) -> dict[str, str]:
    captions = (f"{block['caption']} {block.get('rows', [''])[0]}" for block in blocks)
    return explained(" ".join([*findings, *captions]))
