"""Models in the Hugging Face layout: finding their folder, and hashing it."""

import re
from contextlib import suppress
from pathlib import Path

from simgap.bars import step
from simgap.errors import InputError, needs_extra
from simgap.runtime import file_digest

SETTINGS = ["config.json", "preprocessor_config.json", "processor_config.json", "simgap.toml"]
# In order of preference. transformers reads the second kind as plain tensors, without running its pickle.
WEIGHTS = ["model*.safetensors*", "pytorch_model*.bin*"]
OFFLINE = {"local_files_only": True, "trust_remote_code": False}
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
FILE_SUFFIXES = {
    ".bin",
    ".ckpt",
    ".engine",
    ".json",
    ".onnx",
    ".pt",
    ".pth",
    ".py",
    ".safetensors",
    ".weights",
}


def is_hub_name(text: str) -> bool:
    """Whether it reads owner/name. A mistyped path to a file must not be sent to the hub."""
    return HUB_NAME.fullmatch(text) is not None and Path(text).suffix.lower() not in FILE_SUFFIXES


def model_folder(name: str) -> Path:
    """The folder of a hub model. The network is used only when this machine has no complete copy."""
    with needs_extra("models"):
        from huggingface_hub import errors, snapshot_download

    for weights in WEIGHTS:
        with suppress(errors.LocalEntryNotFoundError):
            folder = Path(snapshot_download(name, allow_patterns=[*SETTINGS, weights], local_files_only=True))
            if any(folder.glob(weights)) and any(folder.glob("*processor_config.json")):
                return folder
    try:
        for weights in WEIGHTS:
            with step(f"Downloading {name}"):
                folder = Path(snapshot_download(name, allow_patterns=[*SETTINGS, weights]))
            if any(folder.glob(weights)):
                break
    except Exception as error:  # The client lets the errors of its HTTP library through, and that one varies.
        raise InputError(
            f"{name} is no folder here, and cannot be downloaded from the hub ({type(error).__name__})",
            "Check the name and the connection, run `hf auth login` for a private model, or give its folder.",
        ) from error
    return folder


def folder_digests(folder: Path) -> dict[str, str]:
    """The hash of each file that can decide what the model computes. Optimiser states and notes do not."""
    patterns = ["*config.json", "*.safetensors*", "*model*.bin*"]
    return {path.name: file_digest(path) for pattern in patterns for path in folder.glob(pattern)}
