"""Arrays in, numbers out. Nothing here knows about data sets."""

from simgap.stats.gap import Gap, mean_gap

__all__ = ["Gap", "mean_gap"]
