"""Turn a clean frame into a stand-in for a real one, with planted differences."""

import msgspec
import numpy as np
from msgspec import field
from msgspec.structs import replace

from simgap.images.effects import Effects
from simgap.simulate.frames import Frame, Label


class Labelling(msgspec.Struct, frozen=True):
    """A rule that imitates how people label. The defaults keep every label exact."""

    smallest: int = 0  # A box with a shorter side, in pixels, is left out.
    most_occluded: float = 1
    most_truncated: float = 1
    jitter: float = 0  # The standard deviation of each edge's error, as a share of the box's size.

    def keeps(self, label: Label) -> bool:
        left, top, right, bottom = label.box
        return (
            min(right - left, bottom - top) >= self.smallest
            and label.occlusion <= self.most_occluded
            and label.truncation <= self.most_truncated
        )

    def draw(self, label: Label, width: int, height: int, random: np.random.Generator) -> Label:
        box = np.reshape(label.box, (2, 2))
        error = np.clip(random.normal(0, self.jitter, (2, 2)), -0.24, 0.24) * (box[1] - box[0])
        left, top, right, bottom = (
            np.clip(np.rint(box + error), 0, (width, height)).astype(int).ravel().tolist()
        )
        return replace(label, box=(left, top, right, bottom))

    def describe(self) -> list[str]:
        rules = [
            (self.smallest > 0, f"no label under {self.smallest} px"),
            (self.most_occluded < 1, f"no label if over {self.most_occluded:.0%} hidden"),
            (self.most_truncated < 1, f"no label if over {self.most_truncated:.0%} out of view"),
            (self.jitter > 0, f"box edges off by {self.jitter:.0%}"),
        ]
        return [text for applies, text in rules if applies]


class StandIn(msgspec.Struct, frozen=True):
    camera: Effects = field(default_factory=Effects)
    labelling: Labelling = field(default_factory=Labelling)

    def apply(self, frame: Frame, random: np.random.Generator) -> Frame:
        """The masks stay exact."""
        height, width = frame.instances.shape
        rule = self.labelling
        labels = [rule.draw(label, width, height, random) for label in frame.labels if rule.keeps(label)]
        return frame._replace(image=self.camera.apply(frame.image, seed=random), labels=labels)

    def describe(self) -> str:
        camera = ", ".join(f"{name} {value}" for name, value in msgspec.to_builtins(self.camera).items())
        return f"Camera: {camera or 'unchanged'}. Labels: {', '.join(self.labelling.describe()) or 'exact'}."
