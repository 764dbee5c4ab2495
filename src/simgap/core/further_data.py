"""What an inconclusive check already rules out, and how much further data would decide it."""

import math

import msgspec

from simgap.core.scenes import SceneFrames
from simgap.stats.gap import Gap
from simgap.stats.power import growth

# With fewer independent frames than this in each sequence, longer sequences would add next to nothing.
_MIN_FRAMES_PER_SEQUENCE = 5
# Below this, Student's t widens an interval by over a sixth.
_MIN_DEGREES = 8


class FurtherData(msgspec.Struct, frozen=True):
    """The factors say how many times the present data it takes, on both sides, for an 80% chance."""

    # The smallest margin that the present data would pass.
    smallest_margin: float | None
    # Any verdict needs from `least` to `most`. If there is no gap, a pass needs `without_gap`.
    least: float | None
    most: float | None
    without_gap: float | None
    # The present real data. `sequences` is None where they are stated scenes, which grow by getting longer.
    frames: int
    sequences: int | None
    too_few_sequences: bool
    # Whether the frames are those that a plan chose for labelling.
    planned: bool = False


def further_data(gap: Gap, lower: float, upper: float, frames: SceneFrames, count: int) -> FurtherData | None:
    """If the gap is inconclusive. It passes from `lower` to `upper`, and rests on `count` real frames."""
    if gap.verdict != "inconclusive" or math.isnan(gap.estimate):
        return None
    sampling = frames.sampling_of(0)
    sequences = sampling.sequence_count
    strata = 1 if frames.scenes_vary else sampling.scene_count
    clustered = strata < sequences < count
    alike = gap.real_effective_frames < min(_MIN_FRAMES_PER_SEQUENCE * sequences, count / 2)
    few = clustered and (alike or (gap.degrees_of_freedom < _MIN_DEGREES and sequences < _MIN_DEGREES))
    reach = max(-gap.low if lower > -math.inf else 0, gap.high if upper < math.inf else 0)
    return FurtherData(
        reach if math.isfinite(gap.standard_error) else None,
        *growth(gap, lower, upper),
        count,
        sequences if clustered else None,
        bool(few),
        frames.weights is not None,
    )
