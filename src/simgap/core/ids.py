"""How the names of frames, sequences and scenes are matched and ordered."""

import os

import polars as pl

from simgap.errors import some
from simgap.images.files import SUFFIXES
from simgap.io.names import NAME, each_once

IDS = ["sequence", "frame"]
KEYS = ["sequence_key", "frame_key"]
_SUFFIX = rf"(?i)\.({'|'.join(suffix[1:] for suffix in sorted(SUFFIXES))})$"
# A plain number does not match, which spares it the slow search for groups.
_PADDED = r"^0+(\d+)(?:\.0)?$|^(\d+)\.0$"


def frame_names(frames: pl.DataFrame, most: int = 4) -> str:
    """Some frames as a message names them: `sequence/frame`."""
    named = frames.select(pl.concat_str(IDS, separator="/").str.strip_prefix("/"))
    return some(named.to_series(), most)


def stem(name: pl.Expr) -> pl.Expr:
    """Only an image suffix goes: `frame_1.png` is `frame_1`, and `1699.25` stays whole."""
    return name.str.replace(_SUFFIX, "")


def file_name(path: pl.Expr) -> pl.Expr:
    return path.str.replace(r"^.*[/\\]", "")


def shown(name: pl.Expr) -> pl.Expr:
    """The stem. pandas writes 7.0 for 7 once a column has an empty cell."""
    whole = name.str.contains(r"^\d+\.0$").all()
    return pl.when(whole).then(name.str.strip_suffix(".0")).otherwise(stem(name))


def frame_key(name: pl.Expr) -> pl.Expr:
    """Equal for `7`, `7.0`, `000007` and `000007.png`."""
    return stem(name).str.normalize("NFC").str.replace(_PADDED, "${1}${2}")


def group_key(name: pl.Expr) -> pl.Expr:
    """For sequences and scenes: equal for KITTI's `0001` and Virtual KITTI's `Scene01`."""
    return name.str.normalize("NFKC").str.to_lowercase().str.replace(r"^(?:scene)?0*(\d+)(?:\.0)?$", "${1}")


def natural(name: pl.Expr) -> pl.Expr:
    """A sort key that puts `frame2` before `frame10`."""
    return name.str.replace_all(r"\d+", "0" * 24 + "${0}").str.replace_all(r"0*(\d{24})", "${1}")


def natural_rank(names: pl.Series) -> pl.Series:
    # Nearly always one prefix and a number, which needs no regular expression.
    prefix = names[0].rstrip("0123456789")
    numbers = names.str.strip_prefix(prefix).cast(pl.UInt64, strict=False)
    if not numbers.has_nulls() and names.str.starts_with(prefix).all():
        return numbers
    return each_once(names, lambda name: pl.arg_sort_by(natural(name), name).arg_sort())


def as_text(table: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Expr:
    return pl.col(name) if table[name].dtype == dtype else pl.col(name).cast(pl.String).cast(dtype)


def with_sequence(table: pl.DataFrame, dtype: pl.DataType = NAME) -> pl.DataFrame:
    named = "sequence" in table.columns
    sequence = as_text(table, "sequence", dtype).fill_null("") if named else pl.lit("", dtype)
    return table.with_columns(as_text(table, "frame", dtype), sequence=sequence)


def with_keys(table: pl.DataFrame) -> pl.DataFrame:
    sequences, frames = (table[name].cast(pl.String) for name in IDS)
    # Only where there are several sequences can a frame's name come up again.
    several = bool(sequences.rle_id().max())
    keys = each_once(frames, frame_key) if several else frame_key(pl.col("frame").cast(pl.String))
    return table.with_columns(sequence_key=each_once(sequences, group_key), frame_key=keys)


def every_name(frames: pl.DataFrame) -> pl.DataFrame:
    """The keys and `index` of each frame, by its id and by its image's name unless that is another's id."""
    by_id = with_keys(frames).select(*KEYS, "index")
    by_image = by_id.with_columns(frames.select(frame_key=frame_key(file_name(pl.col("image")))))
    return pl.concat([by_id, by_image.drop_nulls().join(by_id, on="frame_key", how="anti")])


def sort_by_name(table: pl.DataFrame) -> pl.DataFrame:
    """A table with keys, in the natural order of its sequences and frames."""
    return table.sort([by for key in KEYS for by in (pl.lit(natural_rank(table[key])), pl.col(key))])


def split_folders(table: pl.DataFrame) -> pl.DataFrame:
    """Where no sequence is given, the folders in the frames' names stand for it."""
    name = pl.col("frame").str.replace_all("\\", "/", literal=True)
    if (table["sequence"] != "").any() or not table["frame"].str.contains(r"[/\\]").any():
        return table
    table = table.with_columns(
        sequence=name.str.extract(r"^(.*/)").fill_null(""), frame=name.str.extract(r"([^/]*)$")
    )
    shared = "".join(os.path.commonprefix(table["sequence"].unique().to_list()).rpartition("/")[:2])  # noqa: RUF071
    return table.with_columns(pl.col("sequence").str.strip_prefix(shared).str.strip_suffix("/"))


def split_prefixes(frames: pl.DataFrame) -> pl.DataFrame:
    """Names such as `Town01_001020` and `Town05_000300` come from two recordings."""
    stems = frames.select(stem(pl.col("frame"))).to_series()
    if (frames["sequence"] != "").any() or not stems.str.contains(r"^.+[_-]\d+$").all():
        return frames
    if not 1 < (prefix := stems.str.replace(r"[_-]\d+$", "")).n_unique() <= len(frames) / 8:
        return frames
    return frames.with_columns(sequence=prefix)
