"""Where the simulation's mix departs from the real one in a way that bears on the gap."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from simgap.stats.features import Trait
from simgap.tasks.detection.explain.content import Condition, Hole

# A trait is named if it moves the simulated score by this share of what the foremost does.
_WORTH_NAMING, _MAX_NAMED = 0.25, 2
# A mix that is off by a smaller share gives nothing to aim for.
_MIN_SHIFT = 0.03
_MAX_SORTED = 20_000
_HIDDEN = ("occlusion", "cover")
# The round values at which these traits are told apart.
_CUTS = dict.fromkeys((*_HIDDEN, "truncation"), (0.1, 0.3, 0.5)) | {"border": (0,)}


def _shortage(trait: Trait) -> Condition:
    """The rows that the simulation is shortest of, as far as this trait can tell."""
    if trait.levels is not None:
        real, sim = (np.bincount(own, minlength=len(trait.levels)) / len(own) for own in trait.values)
        at = int((real - sim).argmax())
        return Condition(trait.name, trait.levels[at], None, None, real[at], sim[at])
    sides = [np.sort(values[:: len(values) // _MAX_SORTED + 1]) for values in trait.values]
    cuts = np.array(_CUTS[trait.name], sides[0].dtype) if trait.name in _CUTS else np.concatenate(sides)
    real, sim = (side.searchsorted(cuts, "right") / len(side) for side in sides)
    at = int(np.abs(real - sim).argmax())
    if real[at] >= sim[at]:
        return Condition(trait.name, None, None, float(cuts[at]), real[at], sim[at])
    return Condition(trait.name, None, float(cuts[at]), None, 1 - real[at], 1 - sim[at])


def _cost_alone(short: Condition, values: np.ndarray, found: np.ndarray) -> float:
    """What a shortage in a numeric trait is worth, by how the real objects fare with it."""
    if short.name is not None:
        return 0
    inside = values <= short.high if short.low is None else values > short.low
    if inside.all() or not inside.any():
        return 0
    return float((short.real_share - short.sim_share) * (found[inside].mean() - found[~inside].mean()))


def shifts(
    traits: Sequence[Trait], lacking: Sequence[Hole], worth: Counter[str], found: np.ndarray, gap: float
) -> list[Condition]:
    """Of the traits whose real mix does most to close the gap. `found` is for their real objects."""
    worth, shortages = worth.copy(), [_shortage(trait) for trait in traits]
    for _, hole, inside in lacking:
        # The simulation cannot say what the objects that it lacks would cost, but the real ones can.
        worth.update({hole.trait: np.mean((found - found.mean()) * inside)})
    closes = {trait.name: -np.sign(gap) * worth[trait.name] for trait in traits}
    first, most = sorted(shortages, key=lambda one: -closes[one.trait])[:_MAX_NAMED], max(closes.values())
    named = [one for one in first if closes[one.trait] >= _WORTH_NAMING * most > 0]
    # Related traits share their worth by chance where the simulation has few such objects. So the trait
    # that explains most on its own, among the real objects, is always named.
    costs = [
        -np.sign(gap) * _cost_alone(one, trait.values[0], found)
        for one, trait in zip(shortages, traits, strict=True)
    ]
    alone = shortages[np.argmax(costs)]
    related = _HIDDEN if alone.trait in _HIDDEN else (alone.trait,)
    if named and max(costs) >= most / 2 and not any(one.trait in related for one in named):
        named = [alone, *named][:_MAX_NAMED]
    return [one for one in named if one.real_share - one.sim_share >= _MIN_SHIFT]
