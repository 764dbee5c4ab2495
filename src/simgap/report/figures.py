"""Charts as SVG. A plotting library would take longer to import and to draw than a small run takes in all."""

import base64
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from simgap.report.axes import Axis, Ticks

# Okabe and Ito's colours. Shapes and line styles differ too, for print.
REAL, SIM, GREY, INK = "#0072b2", "#e69f00", "#6b7280", "#1f2937"
SOLID, DASHED, DOTTED = "none", "6 3", "1.5 2.5"
# A marker is the cap of a line too short to be seen, and turns with it.
CIRCLE, SQUARE, DIAMOND = ("round", "h.01"), ("square", "h.01"), ("square", "l.01 .01")
# A mark with these coordinates spans the chart.
ACROSS = (-np.inf, np.inf)
# In pixels. A panel of this width is legible on a phone, and two stand side by side on a wide screen.
PANEL = 420
_FONT, _LINE = 13, 19
_STYLE = f"font: {_FONT}px Helvetica, Arial, sans-serif; text-anchor: middle; stroke-linejoin: round"


def short(name: str, most: int = 40) -> str:
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-most // 2 + 1 :]}"


def _width(text: str) -> float:
    """The browser chooses the font, so this is a generous guess."""
    return _FONT * sum(1 if unicodedata.east_asian_width(letter) in "WF" else 0.56 for letter in text)


def _widest(ticks: Ticks) -> float:
    return max(map(_width, ticks.values()), default=0)


def _add(parent: Element, tag: str, **attributes: Any) -> Element:
    texts = {name: f"{one:.5g}" if isinstance(one, float) else str(one) for name, one in attributes.items()}
    return SubElement(parent, tag, {name.replace("_", "-"): text for name, text in texts.items()})


def _write(parent: Element, x: float, y: float, text: str, fill: str = INK, **style: Any) -> None:
    # XML has no way to write most control characters.
    shown = "".join("?" if unicodedata.category(letter)[0] == "C" else letter for letter in text)
    _add(parent, "text", x=x, y=y + 0.35 * _FONT, fill=fill, **style).text = shown


class _Mark(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    style: dict[str, Any]
    # Its entry in the legend, if it has one.
    name: str = ""
    # What is drawn at each point. Without it, the points are joined, and a missing one leaves a gap.
    marker: str = ""

    def draw(self, parent: Element, x: Sequence[float], y: Sequence[float]) -> None:
        steps, joined = [], False
        for across, down in zip(x, y, strict=True):
            if known := across == across and down == down:
                steps.append(f"{'L' if joined else 'M'}{across:.1f} {down:.1f}{self.marker}")
            joined = known and not self.marker
        _add(parent, "path", d="".join(steps), **{"fill": "none"} | self.style)


@dataclass
class Chart:
    """One panel. Coordinates are numbers or sequences of them, and are broadcast against each other."""

    x: Axis
    y: Axis
    title: str = ""
    width: int = PANEL
    height: int = 250
    # What stands at the right of the title, and its colour.
    remark: tuple[str, str] = ("", INK)
    # Whether a unit is as long on one axis as on the other, as on a map.
    square: bool = False
    _marks: list[_Mark] = field(default_factory=list)
    _texts: list[tuple[float, float, str, dict[str, Any]]] = field(default_factory=list)

    def _mark(self, x: Any, y: Any, name: str = "", marker: str = "", **style: Any) -> None:
        x, y = np.broadcast_arrays(*(np.array(one, float, ndmin=1) for one in (x, y)))
        self._marks.append(_Mark(x, y, style, name, marker))

    def line(self, x: Any, y: Any, colour: str, dash: str = SOLID, width: float = 2, name: str = "") -> None:
        self._mark(x, y, name, stroke=colour, stroke_width=width, stroke_dasharray=dash)

    def dots(
        self, x: Any, y: Any, colour: str, shape: tuple[str, str] = CIRCLE, size: float = 8, name: str = ""
    ) -> None:
        self._mark(x, y, name, shape[1], stroke=colour, stroke_width=size, stroke_linecap=shape[0])

    def area(self, x: Any, low: Any, high: Any, colour: str, opacity: float = 1, name: str = "") -> None:
        x, low, high = np.broadcast_arrays(*(np.array(one, float) for one in (x, low, high)))
        x, low, high = (one[~np.isnan(low) & ~np.isnan(high)] for one in (x, low, high))
        self._mark(np.r_[x, x[::-1]], np.r_[low, high[::-1]], name, fill=colour, fill_opacity=opacity)

    def text(self, x: float, y: float, text: str, colour: str = INK, **style: Any) -> None:
        self._texts.append((x, y, text, {"fill": colour} | style))

    def cell(self, x: int, y: int, text: str, colour: str, shade: float, **style: Any) -> None:
        """One of a heat map, with a shade from 0 to 1."""
        self.area((x - 0.49, x + 0.49), y - 0.48, y + 0.48, colour, shade)
        self.text(x, y, text, "white" if shade > 0.75 else "black", **style)

    def box(
        self, percentiles: Sequence[float], y: float, colour: str, size: float = 0.6, **rest: Any
    ) -> None:
        """A lying box plot of five percentiles, if there are any."""
        if percentiles:
            low, first, median, third, high = percentiles
            self.line((low, first, None, third, high), y, colour)
            self.area((first, third), y - size / 2, y + size / 2, colour, **rest)
            self.line(median, (y - size / 2, y + size / 2), INK)

    def values(self, axis: str) -> np.ndarray:
        return np.concatenate([[], *(getattr(mark, axis) for mark in self._marks)])

    def _legend(self) -> Iterator[tuple[_Mark, float, int]]:
        """Each entry, with how far right it starts and its row."""
        left, row = 2.0, 0
        for name, mark in {mark.name: mark for mark in self._marks if mark.name}.items():
            if left > 2 and left + 24 + _width(name) > self.width:
                left, row = 2, row + 1
            yield mark, left, row
            left += 34 + _width(name)

    def _heading(self, root: Element) -> float:
        """Draw the title and the legend, and return their height."""
        title = short(self.title, int((self.width - _width(self.remark[0])) / _width("n") / 1.1))
        _write(root, 2, 9, title, text_anchor="start", font_weight="bold")
        _write(root, self.width - 2, 9, *self.remark, text_anchor="end")
        top = bottom = _LINE if title else 0
        for mark, left, row in self._legend():
            y, bottom = top + _LINE * row + 9, top + _LINE * (row + 1)
            if "fill" in mark.style:
                mark.draw(root, left + np.array([4, 18, 18, 4]), y + np.array([-5, -5, 5, 5]))
            else:
                mark.draw(root, *(([left + 12], [y]) if mark.marker else ([left, left + 18], [y, y])))
            _write(root, left + 23, y, mark.name, text_anchor="start")
        return bottom

    def _lay_out(self, top: float, bottom: float) -> tuple[Ticks, Ticks, float, float]:
        """Fit both axes. Returns their ticks, and the left and the right edge that these leave."""
        spans = np.ptp([self.x.fit(self.values("x")), self.y.fit(self.values("y"))], axis=1)
        unit = max(spans / (self.width - 120, bottom - top))
        if self.square:
            self.y.widen(unit * (bottom - top))
        rows = self.y.labels(max(int(bottom - top) // 30, 2))
        left = 7 + _widest(rows) + (_LINE if self.y.title else 0)
        # The last number may stand half outside. Names stand within their bands.
        widest = _widest(self.x.labels(5))
        right = self.width - (6 if self.x.ticks and not self.x.grid else 2 + widest / 2)
        if self.square:
            self.x.widen(unit * (right - left))
        return self.x.labels(max(int((right - left) / (widest + 24)), 2)), rows, left, right

    def svg(self) -> bytes:
        root = Element("svg", xmlns="http://www.w3.org/2000/svg", style=_STYLE)
        root.set("viewBox", f"0 0 {self.width} {self.height}")
        top = self._heading(root) + 8
        bottom = self.height - 3 - _LINE * sum(map(bool, (self.x.title, self.x.ticks != {})))
        columns, rows, left, right = self._lay_out(top, bottom)

        def place(x: Any, y: Any) -> tuple[Any, Any]:
            across, up = self.x.shares(x), self.y.shares(y)
            return (left + across * (right - left)).tolist(), (bottom + up * (top - bottom)).tolist()

        for x, text in zip(place([*columns], 0)[0], columns.values(), strict=True):
            _write(root, x, bottom + 12, text, GREY if self.x.grid else INK)
            if self.x.grid:
                _add(root, "path", d=f"M{x:.1f} {top}V{bottom}", stroke="#e5e7eb")
        for y, text in zip(place(0, [*rows])[1], rows.values(), strict=True):
            _write(root, left - 6, y, text, GREY if self.y.grid else INK, text_anchor="end")
            if self.y.grid:
                _add(root, "path", d=f"M{left:.1f} {y:.1f}H{right:.1f}", stroke="#e5e7eb")
        if self.x.grid or self.y.grid:
            _add(root, "path", d=f"M{left:.1f} {top}V{bottom}H{right:.1f}", stroke="#9ca3af", fill="none")
        middle = min((left + right) / 2, self.width - _width(self.x.title) / 2)
        _write(root, middle, self.height - 10, self.x.title)
        _write(root, -(top + bottom) / 2, 8, self.y.title, transform="rotate(-90)")
        # A marker at the edge stays whole.
        area = {"x": left - 4, "y": top - 4, "width": right - left + 8, "height": bottom - top + 8}
        _add(_add(root, "clipPath", id="area"), "rect", **area)
        inside = _add(root, "g", clip_path="url(#area)")
        for mark in self._marks:
            mark.draw(inside, *place(mark.x, mark.y))
        for x, y, text, style in self._texts:
            _write(root, *place(x, y), text, **style)
        return tostring(root)

    @property
    def address(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg()).decode()}"


def rows_chart(names: Sequence[str], x: Axis, title: str = "", width: int = PANEL, row: int = 30) -> Chart:
    """With a row of so many pixels for each name, the first at the top."""
    y = Axis.of_names([short(name, 26) for name in names], downwards=True)
    return Chart(x, y, title, width, 50 + row * len(names) + (_LINE if title and x.title else 0))


def share_y(charts: Sequence[Chart], margin: float = 0.05) -> tuple[float, float]:
    """Give them one vertical range, and return it."""
    ends = Axis().fit(np.concatenate([[], *(chart.values("y") for chart in charts)]), margin)
    for chart in charts:
        chart.y.start, chart.y.end = ends
    return ends
