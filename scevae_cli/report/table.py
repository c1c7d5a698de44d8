"""A table of plain text, written for a terminal, Markdown or LaTeX. Pages use a template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after a row's end it would open an optional argument
        "*": "{*}",
        "±": r"$\pm$",
        "†": r"\dag{}",
        "Ŷ": r"$\hat{Y}$",
    }
)


def printable(text: str) -> str:
    """One line without control characters, which a terminal would obey and XML forbids."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", printable(text))


def _latex(text: str) -> str:
    quoted = re.sub(r'"([^"]*)"', r"``\1''", printable(text).translate(_LATEX))
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", quoted)


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def text(self) -> str:
        lines = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  " + "   ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        notes = ["  " + printable(note) for note in self.notes]
        return "\n".join([printable(self.caption), *body, *notes])

    def markdown(self) -> str:
        lines = ["| " + " | ".join(map(_markdown, row)) + " |" for row in (self.header, *self.rows)]
        lines.insert(1, "|---" * len(self.header) + "|")
        blocks = [_markdown(self.caption), "\n".join(lines), *map(_markdown, self.notes)]
        return "\n\n".join(blocks) + "\n"

    def latex(self) -> str:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows))
        lines = [
            r"% Needs \usepackage{booktabs} and \usepackage{graphicx}.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(self.caption)}}}\smallskip",
            r"\resizebox{\linewidth}{!}{%",
            rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            *(rf"\par\smallskip{{\footnotesize\raggedright {_latex(n)}\par}}" for n in self.notes),
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"
