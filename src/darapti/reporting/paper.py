"""What a paper takes from a run: vector figures, the methods, and a document that holds them."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

from darapti.reporting import latex
from darapti.reporting.drawing import draw
from darapti.reporting.sections import Chart, Table

COLUMN = 3.25
"""In inches: one column of a two-column paper."""


def width_of(folder: Path) -> float | None:
    """That of the figures which the folder holds, so that drawing it again keeps them."""
    document = folder / "paper" / "paper.tex"
    text = document.read_text(encoding="utf-8", errors="replace") if document.is_file() else ""
    stated = re.search(r"^% Figures are (\d+\.?\d*) inches wide", text, re.MULTILINE)
    return float(stated[1]) if stated else None


def files(
    folder: Path, parts: Sequence[tuple[str, Table | Chart]], methods: str, width: float
) -> dict[Path, str | bytes]:
    """`paper.tex` takes the tables from the run's own `tables/`."""
    home = folder / "paper"
    written: dict[Path, str | bytes] = {home / "methods.tex": latex.prose(methods) + "\n"}
    body, sources = [r"\paragraph{Methods.} \input{methods}"], [latex.prose(methods)]
    for name, part in parts:
        if isinstance(part, Table):
            body.append(rf"\input{{../tables/{name}}}")
            sources.append(latex.table(name, part))
        else:
            stream = io.BytesIO()
            draw(part, width).savefig(stream, format="pdf", metadata={"CreationDate": None})
            written[home / "figures" / f"{name}.pdf"] = stream.getvalue()
            body.append(_figure(name, part))
        body += [r"\clearpage"] if len(body) % 10 == 0 else []  # LaTeX holds back few floats.
    is_unicode = latex.needs_unicode("".join([*sources, *body]))
    preamble = [
        f"% !TEX program = {'xelatex' if is_unicode else 'pdflatex'}",
        f"% Figures are {width:g} inches wide. darapti writes this file anew: edit a copy.",
        r"\documentclass{article}",
        r"\usepackage{xeCJK}" if is_unicode else r"\usepackage[T1]{fontenc}\usepackage{lmodern}",
        latex.PACKAGES,
        r"\usepackage{graphicx}\usepackage[export]{adjustbox}\sloppy",
    ]
    lines = [*preamble, r"\begin{document}", *body, r"\end{document}", ""]
    return written | {home / "paper.tex": "\n".join(lines)}


def _figure(name: str, chart: Chart) -> str:
    limits = r"max width=\linewidth,max height=0.75\textheight"
    lines = (
        r"\begin{figure}[htbp]\centering",
        rf"\includegraphics[{limits}]{{figures/{name}.pdf}}",
        rf"\caption{{{latex.prose(chart.caption)}}}\label{{fig:{name}}}",
        r"\end{figure}",
    )
    return "\n".join(lines)
