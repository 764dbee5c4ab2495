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
        with pl.Config(tbl_cols=-1, tbl_width_chars=-1, tbl_hide_column_data_types=True, float_precision=3):
            return repr(self._filled())

    def _repr_html_(self) -> str:
        with pl.Config(tbl_hide_column_data_types=True, float_precision=3, fmt_str_lengths=200, tbl_rows=50):
            return self._filled()._repr_html_()
