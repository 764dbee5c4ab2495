"""Arrays of pixels in, arrays or numbers out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simgap.images.pixel_metrics import pair_metrics

__all__ = ["pair_metrics"]


def __getattr__(name: str) -> Any:
    # On demand, so that reading an image does not import Numba.
    if name != "pair_metrics":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from simgap.images.pixel_metrics import pair_metrics

    return pair_metrics
