"""Find the road by its colours, where frames have no mask."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simgap.errors import InputError
from simgap.images.files import Rgb

_RANGE = r"#?([0-9a-f]{6})\s*[-–]\s*#?([0-9a-f]{6})"
_RULE = re.compile(rf"(?:{_RANGE}[\s,;]*)+(?:below\s+(?P<below>\d\d?)\s*%)?")


@dataclass(frozen=True)
class ColourRule:
    """Pixels whose red, green and blue all lie in one of the ranges, below a share of the height.

    >>> rule = ColourRule.parse("#000000-#404040, #c0c0c0-#ffffff below 50%")
    >>> rule.select(np.zeros((2, 1, 3), np.uint8)).tolist()
    [[False], [True]]
    """

    ranges: tuple[tuple[bytes, bytes], ...]
    below: int = 0  # Per cent.

    @classmethod
    def parse(cls, text: str) -> "ColourRule":
        remedy = "Give ranges from dark to light, and optionally a height: '#000000-#404040 below 35%'."
        if not (rule := _RULE.fullmatch(text.strip().lower())):
            raise InputError(f"{text!r} is no colour rule", remedy)
        ranges = tuple((bytes.fromhex(low), bytes.fromhex(high)) for low, high in re.findall(_RANGE, rule[0]))
        if any(first > second for ends in ranges for first, second in zip(*ends, strict=True)):
            raise InputError(f"A range in {text!r} ends below its start in red, green or blue", remedy)
        return cls(ranges, int(rule["below"] or 0))

    def select(self, image: Rgb) -> NDArray[np.bool_]:
        chosen = np.zeros(image.shape[:2], bool)
        for low, high in self.ranges:
            chosen |= (
                (image >= np.frombuffer(low, np.uint8)) & (image <= np.frombuffer(high, np.uint8))
            ).all(2)
        chosen[: round(len(image) * self.below / 100)] = False
        return chosen
