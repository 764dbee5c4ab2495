"""Finding a pretrained network's folder, and reading its settings."""

import json
from pathlib import Path

from simgap.errors import InputError, needs_extra
from simgap.io.text import read_text
from simgap.runtime.hub import WEIGHTS, is_hub_name, model_folder
from simgap.runtime.quiet import turn_off_telemetry


def find_network(name: str) -> Path:
    """The folder of a timm or transformers network, given as such or by its name on the hub."""
    turn_off_telemetry()
    folder = Path(name).expanduser().absolute()
    if not folder.is_dir():
        # A mistyped path must not be sent to the hub as a name.
        if not is_hub_name(name):
            remedy = "Give a network's folder, or its name on the hub, such as timm/resnet50.a1_in1k."
            raise InputError("there is no such folder", remedy, name)
        with needs_extra("models"):
            from huggingface_hub import try_to_load_from_cache

        # timm's networks have no image processor, so `model_folder` would ask the hub for one every time.
        held = try_to_load_from_cache(name, "model.safetensors") if name.startswith("timm/") else None
        # timm itself downloads the weights alone.
        whole = isinstance(held, str) and Path(held).with_name("config.json").is_file()
        folder = Path(str(held)).parent if whole else model_folder(name)
    if not (folder / "config.json").is_file() or not any(any(folder.glob(pattern)) for pattern in WEIGHTS):
        raise InputError("this folder lacks config.json or the weights", "Give a whole network.", folder)
    return folder


def read_settings(folder: Path) -> dict[str, object]:
    try:
        return dict(json.loads(read_text(folder / "config.json")))
    except (ValueError, TypeError) as error:
        raise InputError("the file is damaged", "Copy the network again.", folder / "config.json") from error
