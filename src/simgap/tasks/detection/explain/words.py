"""Conditions, labelling rules and box styles in words, for the advice and the report."""

from collections.abc import Sequence

from simgap.tasks.detection.explain.box_styles import BoxStyle
from simgap.tasks.detection.explain.content import COLUMN, Condition
from simgap.tasks.detection.explain.rules import Limit
from simgap.tasks.detection.label_rules import IN_PIXELS

_SHARES = {
    "size": "a height of {} of the image’s",
    "down": "their bottom edge {} of the way down the image",
    "across": "their centre {} of the way across the image",
    "occlusion": "an occlusion of {}",
    "cover": "{} of their box behind a nearer one",
    "truncation": "a truncation of {}",
}
_NUMBERS = {
    "distance": "a distance of {} m",
    "size_l": "a length of {} m",
    "size_h": "a height of {} m",
    "bearing": "a bearing of {}° from straight ahead",
    "aspect": "an angle of {}° to the line of sight",
    "crowding": "{} objects in their frame",
    "shape": "a width of {} times their height",
}
_PLACES = {"down": ("bottom edge", "top", "bottom"), "across": ("centre", "left", "right")}
# What objects with a low and with a high value are called.
_KINDS = {
    "size": ("small", "large"),
    "occlusion": ("fully visible", "partly hidden"),
    "cover": ("fully visible", "partly hidden"),
    "truncation": ("uncut", "cut-off"),
    "distance": ("near", "distant"),
}
REGIONS = "Only one side has ignore regions, and the other pays for the unlabelled objects that they hide."


def _extent(found: Condition) -> str:
    def written(end: float) -> str:
        if found.trait in _SHARES:
            return f"{100 * end:.{1 if 0 < end < 0.095 else 0}f}%"
        return f"{float(f'{end:.3g}'):,g}"

    low, high = (None if end is None else written(end) for end in (found.low, found.high))
    if low and high:
        return low if low == high else f"{low} to {high}"
    return f"over {low}" if low else f"up to {high}" if high else "any value"


def condition(found: Condition) -> str:
    """What follows “objects with”."""
    name = found.trait.removeprefix(COLUMN)
    if found.name is not None:
        text = f"{name} {found.name}"
    elif found.trait in _PLACES and (found.low is None) != (found.high is None):
        part, first, last = _PLACES[found.trait]
        end, share = (last, 1 - found.low) if found.low is not None else (first, found.high)
        text = f"their {part} in the {end} {share:.0%} of the image"
    elif found.trait == "border":
        text = (
            "a box at the image’s edge"
            if found.low is not None and found.high != 0
            else "a box clear of the edge"
        )
    elif form := (_SHARES | _NUMBERS).get(found.trait):
        text = form.format(_extent(found))
    else:
        text = f"{name} {_extent(found)}"
    return f"{text} and {condition(found.also)}" if found.also else text


def objects(found: Condition, plural: str) -> str:
    """Such as “partly hidden vehicles, with an occlusion of over 30%”."""
    if found.trait == "crowding":
        return f"{plural} in frames of {_extent(found)} objects"
    if found.trait not in _KINDS:
        return f"{plural} with {condition(found)}"
    hidden = found.trait in ("occlusion", "cover") and (found.low or 0) >= 0.1
    if found.low is not None and found.high is not None and not hidden:
        return f"{plural} with {condition(found)}"
    return f"{_KINDS[found.trait][found.low is not None]} {plural}, with {condition(found)}"


def _past(limit: Limit) -> str:
    if limit.trait in IN_PIXELS:
        return f"a {limit.trait} under {limit.value:.0f} px"
    return (
        f"a distance over {limit.value:.0f} m"
        if limit.trait == "distance"
        else f"{limit.trait} over {limit.value:.0%}"
    )


def rule(limits: Sequence[Limit]) -> str:
    return " ".join(
        f"The {name} labels skip objects with {' or '.join(map(_past, own))}; the {other} side labels "
        f"{sum(limit.objects for limit in own):,} such objects."
        for strict, name, other in (("real", "real", "simulated"), ("sim", "simulated", "real"))
        if (own := [limit for limit in limits if limit.strict == strict])
    )


def style(found: BoxStyle) -> str:
    doubt = (
        " That is judged by the model’s boxes, which a poor camera can change too, so look at some labels."
    )
    return _style(found) + ("" if found.confirmed else doubt)


def _style(found: BoxStyle) -> str:
    if found.style in ("whole", "visible"):
        parts = ["the whole of a partly hidden object", "only its visible part"]
        if found.style == "whole":
            parts = ["only the visible part of a partly hidden object", "the whole of it"]
        return f"The real boxes are drawn around {parts[0]}, and the simulated ones around {parts[1]}."
    left, top, right, bottom = found.amounts
    if found.style == "shifted":
        across, down = (left + right) / 2, (top + bottom) / 2
        sideways = f"{abs(across):.0%} of their width to the {'right' if across > 0 else 'left'}"
        upright = f"{abs(down):.0%} of their height {'down' if down > 0 else 'up'}"
        return f"The simulated boxes are shifted against the real ones, by {sideways} and {upright}."
    width, height = (1 / (1 - change) for change in (right - left, bottom - top))
    return (
        f"The simulated boxes are drawn {found.style} than the real ones, at {width:.2f} times the width "
        f"and {height:.2f} times the height."
    )
