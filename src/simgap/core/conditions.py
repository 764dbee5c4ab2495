"""Users' SQL conditions, such as `distance < 15 and weather = 'rain'`.

Polars parses them, but never sees the user's own text. Its expressions may hold a subquery, which it plans at
once, and a subquery may call `read_csv` on any path or address. So the text is split into tokens and written
anew from literals, quoted column names and a few listed words, among which there is no `select` or `from`.
"""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from simgap.errors import InputError, some
from simgap.io.own_columns import YES_OR_NO

MAX_LENGTH, MAX_DEPTH = 1000, 10
_KEYWORDS = ("and", "or", "not", "in", "between", "like", "ilike", "true", "false")
# Each works on one row, and gives null for null. An aggregate would mean another value on each side.
_FUNCTIONS = ("abs", "sqrt", "round", "floor", "ceil", "lower")
_COMPARISONS = ("<", "<=", ">", ">=", "=", "==", "!=", "<>")
_EXAMPLE = "Write a condition such as: distance < 15 and weather = 'rain'."
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<text>'(?:[^'\\]|'')*')
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?(?![\w.]))
      | (?P<function>[^\W\d]\w*(?=\s*\())
      | (?P<column>"(?:[^"\\]|"")+"|[^\W\d]\w*)(?P<null_test>\s+is\s+(?:not\s+)?null\b)?
      | (?P<symbol><=|>=|==|!=|<>|(?!--)[-+*/%<>=(),])
    )""",
    re.VERBOSE,
)


class _Token(NamedTuple):
    kind: str
    text: str
    # For a column: `is null`, `is not null` or nothing.
    null_test: str = ""


def quoted(column: str) -> str:
    """A column's name as a condition has it."""
    plain = re.fullmatch(r"[^\W\d]\w*", column) and column not in (*_KEYWORDS, "is", "null", "select")
    return column if plain else _in_quotes(column, '"')


def literal(value: object) -> str:
    return _in_quotes(value, "'") if isinstance(value, str) else str(value).lower()


def _in_quotes(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def _wrong(where: str, problem: str, remedy: str = _EXAMPLE) -> InputError:
    return InputError(f"the condition `{where}` {problem}", remedy)


def _split(where: str) -> Iterator[_Token]:
    text, at = where.lower().rstrip(), 0
    while at < len(text):
        if not (found := _TOKEN.match(text, at)):
            raise _wrong(where, f"cannot be read from `{text[at:].strip()[:20]}` on")
        at, name = found.end(), found["function"] or found["column"]
        if name in _KEYWORDS and not found["null_test"]:
            yield _Token("symbol", name)
        elif name in ("is", "null"):
            raise _wrong(where, f"misplaces `{name}`", "Write COLUMN is null, or COLUMN is not null.")
        elif name == "select":
            raise _wrong(where, "holds a query, and may only test columns")
        elif found["function"] and name not in _FUNCTIONS:
            raise _wrong(where, f"calls {name}", f"It may call only {', '.join(_FUNCTIONS)}.")
        elif found["column"]:
            name = name[1:-1].replace('""', '"') if name[0] == '"' else name
            yield _Token("column", name, " ".join((found["null_test"] or "").split()))
        else:
            yield _Token(str(found.lastgroup), found[0].strip())


def _tokens(where: str) -> list[_Token]:
    if len(where) > MAX_LENGTH:
        raise InputError(f"a condition has {len(where):,} characters", f"Shorten it to {MAX_LENGTH:,}.")
    tokens = list(_split(where))
    # For each open bracket, whether a comparison has come since the last `and` or `or`.
    compared = [False]
    for symbol in (token.text for token in tokens if token.kind == "symbol"):
        if symbol in _COMPARISONS and compared[-1]:
            # SQL would compare the first answer, as 0 or 1, with the last number.
            raise _wrong(where, "chains two comparisons", "Join them with and: 0 < x and x < 15.")
        if symbol == "(":
            compared.append(False)
        elif symbol == ")":
            compared.pop()
        elif symbol in ("and", "or", *_COMPARISONS):
            compared[-1] = symbol in _COMPARISONS
        if not compared:
            break
        if len(compared) > MAX_DEPTH + 1:
            raise _wrong(where, f"has brackets more than {MAX_DEPTH} deep", "Simplify it.")
    if len(compared) != 1:
        raise _wrong(where, "has a bracket without its partner")
    return tokens


def columns_in(where: str, *, null_tests: bool = True) -> list[str]:
    """The columns that it names, in lower case. Without `null_tests`, none that it tests for null."""
    named = [token for token in _tokens(where) if token.kind == "column"]
    tested = set() if null_tests else {token.text for token in named if token.null_test}
    return list(dict.fromkeys(token.text for token in named if token.text not in tested))


def texts_in(where: str) -> list[str]:
    """The quoted values that it names, in lower case, without the patterns of `like`."""
    tokens = pairwise([_Token("symbol", "("), *_tokens(where)])
    found = (one.text for before, one in tokens if one.kind == "text" and not before.text.endswith("like"))
    return list(dict.fromkeys(text[1:-1].replace("''", "'") for text in found))


_OTHER_WORDS = {"range": "distance", "depth": "distance"}


def no_such_column(name: str, known: Collection[str], user: str) -> InputError:
    """`user` is what names the column, as the subject of a sentence."""
    close = difflib.get_close_matches(name, list(known), 1, 0.75)
    close = [one for one in (f"own_{name}", _OTHER_WORDS.get(name)) if one and one in known] or close
    listed = f"Text goes in single quotes. The columns are {some(known, 40)}."
    remedy = f"Did you mean {quoted(close[0])}?" if close else listed
    return InputError(f"{user} names {name}, and there is no such column", remedy)


def _column(token: _Token, name: str, dtype: pl.DataType, unknowable: bool) -> str:
    value = _in_quotes(name, '"')
    if dtype.is_float():
        value = f"nullif({value}, cast('NaN' as double))"
    elif dtype in (pl.String, pl.Categorical, pl.Enum):
        value = f"nullif(lower(trim(cast({value} as varchar))), '')"
    if token.null_test and unknowable:
        return f"({value} {'=' if 'not' in token.null_test else '<>'} {value})"
    return f"({value} {token.null_test})"


def condition(where: str, schema: Mapping[str, pl.DataType], unknowable: Collection[str] = ()) -> pl.Expr:
    """True, false or null for each row of a table with this schema. It can reach nothing but those columns.

    Letter case matters neither in names nor in values. NaN and empty text are null. In the `unknowable`
    columns a null stands for a value that exists but is not known, so that even `is null` gives null.

    >>> frames = pl.DataFrame({"weather": ["Rain", "fog", None]})
    >>> frames.select(condition("WEATHER = 'rain'", frames.schema)).to_series().to_list()
    [True, False, None]
    """
    names, words, used = {name.lower(): name for name in schema}, [], {}
    last = None
    for token in _tokens(where):
        if token.kind == "text" and last == pl.Boolean and token.text[1:-1] in YES_OR_NO:
            words.append(literal(YES_OR_NO[token.text[1:-1]]))
        elif token.kind != "column":
            words.append(token.text)
        elif (name := names.get(token.text)) is None:
            raise no_such_column(token.text, names, f"the condition `{where}`")
        else:
            words.append(_column(token, name, schema[name], name in unknowable))
            used[name] = last = schema[name]
    if not used:
        raise _wrong(where, "names no column")
    try:
        # In brackets, a stray last word is an error and not an alias.
        expression = pl.sql_expr(f"({' '.join(words)})")
    except pl.exceptions.PolarsError as error:
        raise _wrong(where, "is not valid SQL") from error
    try:
        dtype = pl.DataFrame(schema=used).clear(1).select(expression).dtypes[0]
    except pl.exceptions.PolarsError as error:
        held = ", ".join(f"{name} holds {_contents(dtype)}" for name, dtype in used.items())
        raise _wrong(
            where, f"mixes types ({held})", "Put text in single quotes, and numbers in none."
        ) from error
    if dtype != pl.Boolean:
        raise _wrong(where, f"gives {_contents(dtype)}, and not true or false")
    return expression.alias("condition")


def _contents(dtype: pl.DataType) -> str:
    if dtype == pl.Boolean:
        return "true or false"
    return "numbers" if dtype.is_numeric() else "text"
