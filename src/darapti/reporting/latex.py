"""Tables and text for LaTeX. A table fits the text of `article` at footnote size, unscaled."""

import re
from collections.abc import Iterator, Sequence
from math import ceil
from unicodedata import east_asian_width

from darapti.reporting.sections import Table

PACKAGES = r"\usepackage{array,booktabs,longtable}"
_SYMBOLS = {"∀": "forall", "∃": "exists", "→": "to", "↔": "leftrightarrow", "¬": "neg"}
_SYMBOLS |= {"∧": "wedge", "∨": "vee", "⊕": "oplus", "≥": "geq", "≤": "leq", "≠": "neq"}
_SYMBOLS |= {"∴": "Rightarrow", "×": "times"}
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {symbol: rf"\ensuremath{{\{name}}}" for symbol, name in _SYMBOLS.items()}
    | {chr(code): " " for code in (*range(32), 127)}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {"[": "{[}", "*": "{*}", "–": "--", "—": "---", "“": "``", "”": "''", "…": r"\dots{}"}
    | {"’": "'", "‘": "`"}
)
# In ems of the table's type. The text of `article` is 40 wide at 10 pt, and 39 at 11 or 12.
_LINE, _GAP = 38.0, 1.0
_WRAPS = (13.0, 10.0, 8.0, 6.0, 4.0)
"""The widths at which a column of words may wrap. Numbers stay on one line."""
_FLOAT_LINES = 42
_LONG_WORD = re.compile(r"\S{17,}")


def escaped(text: str) -> str:
    text = re.sub(r'"([^"]*)"', r"“\1”", text)
    return text.translate(_ESCAPES)


def prose(text: str) -> str:
    return _breakable(re.sub(r"`([^`]+)`", r"\1", text))


def needs_unicode(source: str) -> bool:
    """Whether it holds characters that pdfLaTeX has no type for, as Chinese does."""
    return any(ord(character) > 0xFF for character in source)


def _parted(text: str) -> str:
    """With a null where a long name may break: after its punctuation, or failing that anywhere."""
    pieces = re.compile(r"[^-/:_.]{1,9}[-/:_.]?|[-/:_.]").findall
    return _LONG_WORD.sub(lambda word: "\0".join(pieces(word[0])), text.replace("\0", " "))


def _breakable(text: str) -> str:
    return r"\allowbreak{}".join(map(escaped, _parted(text).split("\0")))


def _ems(text: str) -> float:
    """A little more than it takes in Computer Modern."""
    return sum(
        1.05 if east_asian_width(c) in "WF" or c in "MWm%→↔∴" else
        0.85 if c.isupper() or c in "w+&#<>=_" else 0.36 if c in " .,:;[]fijl'" else 0.56
        for c in text
    )  # fmt: skip


def _is_numeric(column: Sequence[str]) -> bool:
    return all(re.fullmatch(r"[-+–\d.,%\[\]() ]*", cell) for cell in column[1:])


def _width(column: Sequence[str], wrap: float) -> float:
    heading, *cells = column
    words = [word for text in column for word in _parted(text).replace("\0", " ").split()]
    wanted = max([_ems(heading) / 2.5, *map(_ems, cells)])
    most = _WRAPS[0] if _is_numeric(column) else max(wrap, min(8, wanted / 3))
    return max([min(wanted, most), *map(_ems, words), 1])


def _blocks(widths: Sequence[float], keys: int) -> Iterator[list[int]]:
    """Columns that fit side by side. Each block repeats the `keys` that name the rows."""
    block = list(range(keys))
    for column in range(keys, len(widths)):
        if len(block) > keys and sum(widths[i] + _GAP for i in (*block, column)) > _LINE + _GAP:
            yield block
            block = list(range(keys))
        block.append(column)
    yield block


def table(name: str, source: Table) -> str:
    """Columns that do not fit go in further blocks below, and a long table runs over pages."""
    lines = source.lines
    columns = list(zip(*lines, strict=True))
    keys = 1 if len(set(columns[0])) == len(lines) or len(columns) < 3 else 2
    layouts = ([_width(column, wrap) for column in columns] for wrap in _WRAPS)
    widths = min(layouts, key=lambda widths: len(list(_blocks(widths, keys))))
    blocks, height = [], 0
    for block in _blocks(widths, keys):
        spare = _LINE + _GAP - sum(widths[i] + _GAP for i in block)
        wrapped = [i for i in block if max(map(_ems, columns[i][1:])) > widths[i]]
        own = [widths[i] + (spare / len(wrapped) if i in wrapped else 0) for i in block]
        cells = [[line[i] for i in block] for line in lines]
        for line in cells:
            height += max(ceil(_ems(cell) / width) for cell, width in zip(line, own, strict=True))
        shapes = "".join(_shape(columns[i], width) for i, width in zip(block, own, strict=True))
        header, *body = (" & ".join(map(_breakable, line)) + r" \\" for line in cells)
        blocks.append((f"{{@{{}}{shapes}@{{}}}}", [r"\toprule", header, r"\midrule"], body))
    caption = rf"\caption{{{prose(source.caption)}}}\label{{tab:{name}}}"
    style = r"\footnotesize\setlength{\tabcolsep}{0.5em}"
    if height + 2 * len(blocks) > _FLOAT_LINES:
        text = [r"\begingroup" + style]
        for index, (shapes, head, body) in enumerate(blocks):
            first = [] if index else [caption + r" \\", *head, r"\endfirsthead"]
            text += [rf"\begin{{longtable}}{shapes}", *first, *head, r"\endhead", *body]
            text += [r"\bottomrule", r"\end{longtable}"]
            text += [r"\addtocounter{table}{-1}"] if index else []
        text.append(r"\endgroup")
    else:
        text = [r"\begin{table}[htbp]", r"\centering" + style, caption]
        for shapes, head, body in blocks:
            text += [rf"\par\medskip\begin{{tabular}}{shapes}", *head, *body]
            text += [r"\bottomrule", r"\end{tabular}"]
        text.append(r"\end{table}")
    engine = ", and XeLaTeX with xeCJK" if needs_unicode("".join(text)) else ""
    return "\n".join([f"% Needs {PACKAGES}{engine}", *text, ""])


def _shape(column: Sequence[str], width: float) -> str:
    side = "left" if _is_numeric(column) else "right"
    return rf">{{\ragged{side}\arraybackslash}}p{{{width:.1f}em}}"
