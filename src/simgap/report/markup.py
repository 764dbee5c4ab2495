"""Filters that tidy what the templates have written. Users' text in it is escaped already."""

import re

from markupsafe import Markup

_ROW = re.compile(r"(<tr\b[^>]*>)(.*?)</tr>", re.DOTALL)
_CELL = re.compile(r"<td\b.*?</td>", re.DOTALL)
_EMPTY_CELL = re.compile(r"<td\b[^>]*>\s*(–|not recorded)?\s*</td>")
_TAG = re.compile(r"<[^>]*>")
_MAX_SHORT_NAME = 12


def says_something(content: str) -> bool:
    return bool(re.search(r"<img\b|(^|>)\s*[^<\s]", content))


def table(body: str, header: list[str]) -> Markup:
    """A table without its empty columns, or nothing if it has no rows."""
    rows = [(start, _CELL.findall(cells)) for start, cells in _ROW.findall(body)]
    # The other rows are headings, whose cells span the columns.
    full = [cells for _, cells in rows if len(cells) == len(header)]
    columns = enumerate(zip(*full, strict=True))
    kept = [at for at, cells in columns if not all(map(_EMPTY_CELL.fullmatch, cells))]
    if not kept:
        return Markup()
    headings = Markup().join(
        Markup('<th scope="col" class="{}">{}</th>').format(
            "text" if full[0][at].startswith('<td class="text') else "", header[at]
        )
        for at in kept
    )
    lines = "\n".join(
        f"{start}{''.join([cells[at] for at in kept] if len(cells) == len(header) else cells)}</tr>"
        for start, cells in rows
    )
    head = f"<thead><tr>{headings}</tr></thead>"
    # On a phone, a column of short names leaves its room to the figures.
    short = all(len(_TAG.sub("", cells[kept[0]])) <= _MAX_SHORT_NAME for cells in full)
    kind = "scroll short" if short else "scroll"
    return Markup(f'<div class="{kind}"><table>{head}<tbody>\n{lines}\n</tbody></table></div>')


def css_string(text: str) -> Markup:
    """Quoted, with nothing in it that could end the string or the style sheet."""
    return Markup('"' + re.sub(r"[^\w ,.:-]", lambda found: f"\\{ord(found[0]):06x} ", text) + '"')
