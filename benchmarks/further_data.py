"""How often the further data that an inconclusive check asks for does give a verdict.

python benchmarks/further_data.py [DRAWS] [SEED]

Each draw is an inconclusive comparison with a true gap near the margin, which then gets the data that it asks
for. The method's constants were set on these cases, with another seed than 2.
"""

import math
import sys
from dataclasses import dataclass

import numpy as np
from scipy import signal, special

from simgap.stats import Gap, mean_gap
from simgap.stats.power import growth

MARGIN = 0.05
# A case that asks for more than this many frames is counted as following the advice in vain.
MAX_FRAMES = 3_000_000


@dataclass(frozen=True)
class Case:
    """Hits and misses that last for `stay` frames. `between` is the drives' share of the variance."""

    sequences: int
    frames: int
    stay: float
    between: float = 0
    real: float = 0.8
    paired: bool = False


CASES = {
    "independent frames": Case(1, 200, 0.01),
    "one video": Case(1, 1000, 10),
    "paired video": Case(1, 500, 10, paired=True),
    "nearly flawless": Case(1, 60, 0.01, real=0.97),
    "3 unlike drives": Case(3, 100, 5, 0.05),
    "10 unlike drives": Case(10, 100, 5, 0.1),
}


def gap_after(case: Case, truth: float, seed: list[int], factor: float = 1) -> Gap:
    """More data begins with the same: it is more drives if there are several, or else a longer one."""
    drives = math.ceil(case.sequences * factor) if case.sequences > 1 else 1
    frames = case.frames if case.sequences > 1 else math.ceil(case.frames * factor)
    kept = math.exp(-1 / case.stay)

    def ease(side: int) -> np.ndarray:
        steps, levels = (np.random.default_rng([*seed, side, part]) for part in (0, 1))
        noise = steps.normal(size=(drives, frames))
        noise[:, 1:] *= math.sqrt(1 - kept**2)
        drift = signal.lfilter([1], [1, -kept], noise)
        return (
            math.sqrt(1 - case.between) * drift + math.sqrt(case.between) * levels.normal(size=(drives, 1))
        ).ravel()

    real, sim, ids = ease(0), ease(1), np.repeat(np.arange(drives), frames)
    sim = 0.6 * real + 0.8 * sim if case.paired else sim
    hits = real < special.ndtri(case.real), sim < special.ndtri(min(case.real + truth, 1))
    return mean_gap(*hits, paired=case.paired, margin=MARGIN, real_sequences=ids, sim_sequences=ids)


def follow(case: Case, draws: int, seed: int = 0, reach: float = 0.12) -> tuple[np.ndarray, np.ndarray]:
    """For inconclusive draws with a true gap within ± `reach`: the range, and a verdict at each end."""
    random, ranges, decided = np.random.default_rng(seed), [], []
    while len(decided) < draws:
        truth, own = random.uniform(-reach, min(reach, 1 - case.real)), [seed, int(random.integers(2**31))]
        if (gap := gap_after(case, truth, own)).verdict != "inconclusive":
            continue
        least, most, _ = growth(gap, -MARGIN, MARGIN)
        if least is None:
            continue
        ranges.append(ends := (least, most or least))
        decided.append(
            [
                factor * case.sequences * case.frames <= MAX_FRAMES
                and gap_after(case, truth, own, factor).verdict != "inconclusive"
                for factor in ends
            ]
        )
    return np.array(ranges), np.array(decided)


if __name__ == "__main__":
    draws, seed = (int(word) for word in [*sys.argv[1:], *["300", "0"][len(sys.argv) - 1 :]])
    print("| case | median range, times the data | a verdict at its lower end | at its upper end |")
    print("|---|---|---|---|")
    for name, case in CASES.items():
        ranges, decided = follow(case, draws, seed)
        (least, most), (first, second) = np.median(ranges, axis=0), decided.mean(0)
        print(f"| {name} | {least:.0f} to {most:.0f} | {first:.0%} | {second:.0%} |", flush=True)
