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
# In ems of the table's type. The text of `article` is 43 wide at 10 pt, and less at 11 or 12.
_LINE, _GAP, _WIDEST = 38.0, 1.0, 13.0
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


def _breakable(text: str) -> str:
    """A long name may break after its punctuation, and failing that anywhere."""

    def parted(word: re.Match[str]) -> str:
        return "\0".join(re.findall(r"[^-/:_.]{1,12}[-/:_.]*|[-/:_.]{1,12}", word[0]))

    pieces = _LONG_WORD.sub(parted, text.replace("\0", " ")).split("\0")
    return r"\allowbreak{}".join(map(escaped, pieces))


def _ems(text: str) -> float:
    """A little more than it takes in Computer Modern."""
    return sum(
        1.05 if east_asian_width(c) in "WF" or c in "MWm%→↔∴" else
        0.85 if c.isupper() or c in "w+&#<>=_" else 0.36 if c in " .,:;[]fijl'" else 0.56
        for c in text
    )  # fmt: skip


def _width(column: Sequence[str]) -> float:
    heading, *cells = column
    words = [word for text in column for word in text.split() if not _LONG_WORD.fullmatch(word)]
    wanted = max([_ems(heading) / 2.5, *map(_ems, cells)])
    return max([min(wanted, _WIDEST), *map(_ems, words), 1])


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
    widths = list(map(_width, columns))
    keys = 1 if len(set(columns[0])) == len(lines) or len(columns) < 3 else 2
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
    is_numeric = all(re.fullmatch(r"[-+–\d.,%\[\]() ]*", cell) for cell in column[1:])
    return rf">{{\ragged{'left' if is_numeric else 'right'}\arraybackslash}}p{{{width:.1f}em}}"
