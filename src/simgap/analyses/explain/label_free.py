"""The real score, estimated without real labels. It may warn; it never gives a verdict."""

import msgspec

from simgap.analyses.comparison import Number, Row


class Calibration(msgspec.Struct, frozen=True):
    simulator: str
    model: str
    cannot_tell: str | None


class Estimate(Row, frozen=True):
    estimate: Number
    real: Number
    sim: Number
    warning: bool
