"""The models under test. Their libraries are imported only when a frame is not in the cache."""

from simgap.models.detections import Detections
from simgap.models.detector import Detected, Detector, detect
from simgap.models.opening import open_detector, runs_code

__all__ = ["Detected", "Detections", "Detector", "detect", "open_detector", "runs_code"]
