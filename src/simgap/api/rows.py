"""The lists that results give, which print as tables."""

from typing import TypeVar

import msgspec
import polars as pl

Row = TypeVar("Row")


class Rows(list[Row]):
    """A list whose rows have their fields as attributes."""

    def to_polars(self) -> pl.DataFrame:
        """With the columns that `result.json` has."""
        return pl.DataFrame(msgspec.to_builtins(list(self)), infer_schema_length=None, strict=False)

    def _filled(self) -> pl.DataFrame:
        return pl.DataFrame(one for one in self.to_polars() if one.count() and not one.dtype.is_nested())

    def __repr__(self) -> str:
        with _whole(), pl.Config(tbl_width_chars=-1):
            return repr(self._filled())

    def _repr_html_(self) -> str:
        with _whole():
            return self._filled()._repr_html_()


def _whole() -> pl.Config:
    """Polars would leave out the middle rows, and with them perhaps the one check that fails."""
    return pl.Config(
        tbl_rows=-1, tbl_cols=-1, fmt_str_lengths=300, tbl_hide_column_data_types=True, float_precision=3
    )
