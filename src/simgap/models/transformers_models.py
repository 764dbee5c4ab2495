"""Opening a transformers detector, without importing the library."""

from pathlib import Path

from simgap.errors import InputError, needs_extra
from simgap.models.detections import Predict
from simgap.models.detector import Detector
from simgap.models.hub import WEIGHTS, folder_digests
from simgap.run import digest, versions

LIBRARIES = ("transformers", "torch", "torchvision", "timm", "openvino")


def open_transformers(folder: Path, name: str, device: str) -> Detector:
    needed = {"config.json": ["config.json"], "preprocessor_config.json": ["*processor_config.json"]}
    for file, patterns in (needed | {"model.safetensors": WEIGHTS}).items():
        if not any(path for pattern in patterns for path in folder.glob(pattern)):
            raise InputError(
                f"this is not a whole transformers detector: it has no {file}",
                "Save both the model and its image processor there, with save_pretrained.",
                folder,
            )

    def identify() -> str:
        return digest("transformers", folder_digests(folder), device, versions(*LIBRARIES))

    def load() -> Predict:
        with needs_extra("models"):
            from simgap.models.transformers_network import TransformersNetwork

        return TransformersNetwork(folder, identify(), device)

    return Detector(name, identify, load, gradients=True)
