"""Write a report: one self-contained page, with its figures and tables beside it."""

import base64
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from darapti.files import write_whole
from darapti.reporting.drawing import draw
from darapti.reporting.sections import Chart, Data, Section, Table
from darapti.runs.folder import remove_drawings
from darapti.tables import delimited_text

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "–": "--",
}


def named(sections: Sequence[Section]) -> Iterator[tuple[int, str, Table | Chart]]:
    """Each part that has content, with its section's index and a name of its own."""
    taken: list[tuple[type, str]] = []
    for index, section in enumerate(sections):
        for part in section.parts:
            if isinstance(part, Chart) or part.rows:
                taken.append((type(part), part.name))
                count = taken.count(taken[-1])
                yield index, part.name + (f"-{count}" if count > 1 else ""), part


def _lines(table: Table) -> list[list[str]]:
    lines = [list(table.rows[0]), *(list(row.values()) for row in table.rows)]
    return [[" ".join(str(cell).split()) for cell in line] for line in lines]


def markdown(table: Table) -> str:
    header, *body = ([re.sub(r"([\\|<>*`$])", r"\\\1", c) for c in line] for line in _lines(table))
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *body))


def latex(table: Table) -> str:
    escapes = str.maketrans(_LATEX)
    header, *body = (
        " & ".join(c.translate(escapes) for c in line) + r" \\" for line in _lines(table)
    )
    columns = "l" + "r" * (len(table.rows[0]) - 1)
    lines = (rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *body, r"\hline")
    return "\n".join((*lines, r"\end{tabular}", ""))


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def write_report(
    folder: Path, title: str, findings: Sequence[str], sections: Sequence[Section], manifest: Data
) -> None:
    blocks: list[list[Data]] = [[] for _ in sections]
    files: dict[Path, str | bytes] = {}
    for index, name, part in named(sections):
        if isinstance(part, Table):
            exports = {"md": markdown(part), "csv": delimited_text(part.rows), "tex": latex(part)}
            files |= {folder / "tables" / f"{name}.{end}": text for end, text in exports.items()}
            blocks[index].append({"caption": part.caption, "lines": _lines(part)})
        else:
            stream = io.BytesIO()
            draw(part).savefig(stream, format="png", dpi=150)
            files[folder / "figures" / f"{name}.png"] = stream.getvalue()
            image = base64.b64encode(stream.getvalue()).decode()
            blocks[index].append({"caption": part.caption, "image": image})
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("darapti.reporting", "."), autoescape=True
    )
    environment.filters["with_code"] = _with_code
    page = environment.get_template("page.html").render(
        title=title,
        findings=findings,
        sections=list(zip(sections, blocks, strict=True)),
        manifest=manifest,
    )
    remove_drawings(folder)
    for file, content in {**files, folder / "report.html": page.encode(errors="replace")}.items():
        write_whole(file, content)
