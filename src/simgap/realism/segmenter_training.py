"""Tuning a segmenter to the user's classes, and testing it on held-out blocks of frames."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import torch
import xxhash
from PIL import Image
from safetensors.torch import load_file
from torch import nn

from simgap.data import blocks
from simgap.errors import InputError
from simgap.images.files import read_size
from simgap.realism.network_files import find_network
from simgap.realism.segmenter_config import CONFIG, WEIGHTS, Config
from simgap.realism.segmenter_network import TunedNetwork, input_size
from simgap.realism.segmenters import UNKNOWN, Examples
from simgap.runtime import digest, file_digest, map_frames, progress
from simgap.runtime.devices import float32_inference
from simgap.runtime.files import as_json
from simgap.runtime.hub import folder_digests
from simgap.runtime.training import Fitted, Schedule, fit
from simgap.runtime.training_folder import TrainingFolder, as_safetensors, check_out

HELD_OUT = {"test": 0.15, "validation": 0.1}


@dataclass(frozen=True)
class Trained:
    folder: Path
    fitted: Fitted
    frames: dict[str, int]
    # Each class's, over all test frames. NaN for a class that is neither there nor found.
    iou: dict[str, float]


def _on_disk(rows: Iterator[np.ndarray], file: IO[bytes]) -> np.ndarray:
    """Stacked in a file, so that memory does not limit the number of frames."""
    for row in rows:
        file.write(row.tobytes())
    file.flush()
    return np.memmap(file, row.dtype, "r").reshape(-1, *row.shape)


class _Learner:
    def __init__(
        self, tuned: TunedNetwork, config: Config, inputs: np.ndarray, targets: np.ndarray, parts: np.ndarray
    ) -> None:
        self.tuned, self.config, self.inputs, self.targets = tuned, config, inputs, targets
        self.rows = {part: np.flatnonzero(parts == part) for part in ("train", *HELD_OUT)}
        self.network, self.examples = tuned.learned, len(self.rows["train"])
        self.optimisers = [tuned.optimiser()]

    def _run(self, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        targets = torch.tensor(self.targets[rows], device=self.tuned.device).long()
        return self.tuned.logits(torch.tensor(self.inputs[rows]).float(), targets.shape[1:]), targets

    def _loss(self, rows: np.ndarray) -> torch.Tensor:
        # Over all pixels, as the mean over the known ones is NaN in a frame with none.
        return nn.functional.cross_entropy(*self._run(rows), ignore_index=UNKNOWN, reduction="none").mean()

    def step(self, chosen: torch.Tensor) -> dict[str, torch.Tensor]:
        loss = self._loss(self.rows["train"][chosen.numpy()])
        self.optimisers[0].zero_grad()
        loss.backward()
        self.optimisers[0].step()
        return {"training": loss}

    def validate(self) -> float:
        return float(np.mean([self._loss(row).item() for row in self.rows["validation"][:, None]]))

    def export(self, folder: TrainingFolder, epoch: int, best: bool) -> None:
        if best:
            folder.write({WEIGHTS: as_safetensors(self.network.state_dict()), CONFIG: as_json(self.config)})

    @float32_inference()
    def test(self) -> np.ndarray:
        classes = len(self.config.classes)
        counts = np.zeros(classes**2)
        for row in self.rows["test"][:, None]:
            logits, targets = self._run(row)
            cells = (targets * classes + logits.max(1).indices)[targets != UNKNOWN]
            counts += np.bincount(cells.cpu().numpy(), minlength=classes**2)
        table = counts.reshape(classes, classes)
        with np.errstate(invalid="ignore"):
            return table.diagonal() / (table.sum(0) + table.sum(1) - table.diagonal())


def train_segmenter(
    data: Sequence[Examples],
    out: str | Path,
    schedule: Schedule,
    *,
    classes: dict[str, list[str]],
    key: str,
    base: str,
    device: str = "auto",
) -> Trained:
    """`base` is DINOv2, which gets a light head, or a transformers segmenter, which is tuned whole."""
    check_out(out)
    images = [image for one in data for image in one.images]
    # Each set is split alone, so that a real set and its clone hold out the same frames.
    parts = np.concatenate([blocks.split(one.sequences, HELD_OUT, seed=schedule.seed) for one in data])
    frames = {part: int((parts == part).sum()) for part in ("train", *HELD_OUT)}
    if not all(frames.values()):
        problem = f"{len(images)} frames are too few to train, validate and test on"
        raise InputError(problem, f"Give at least {blocks.BLOCKS}.")
    network = find_network(base)
    width, height = input_size(network, *read_size(images[0]))

    def halved() -> Iterator[np.ndarray]:
        for target in (one.target(at) for one in data for at in range(len(one.images))):
            yield np.asarray(
                Image.fromarray(target).resize((width // 2, height // 2), Image.Resampling.NEAREST)
            )

    with tempfile.TemporaryFile() as target_file, tempfile.TemporaryFile() as input_file:
        targets = _on_disk(progress(halved(), "Reading masks", total=len(images)), target_file)
        training = np.flatnonzero(parts == "train")
        if not any((targets[row] == list(classes).index(key)).any() for row in training):
            raise InputError(f"no training frame shows the key class {key}", "Check --classes and --key.")
        contents = [file_digest(image) for image in images]
        config = Config(
            base=str(network) if Path(base).expanduser().is_dir() else base,
            base_digest=digest(folder_digests(network)),
            classes=classes,
            key=key,
            width=width,
            height=height,
            training_frames=sorted({contents[row] for row in training}),
        )
        run: dict[str, object] = {
            "frames": digest(contents),
            "targets": xxhash.xxh3_128_hexdigest(targets.data),
        }
        run |= {"batch": schedule.batch, "seed": schedule.seed, "base": config.base_digest}
        folder = TrainingFolder(out, {"classes": classes, "key": key} | run)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(schedule.seed)
            tuned = TunedNetwork(config, device)
        results = map_frames(
            lambda pixels, _: ({"input": tuned.frozen(one)[0].numpy().astype(np.float16)} for one in pixels),
            images,
            fingerprint=None,
            description="Preparing frames",
        )
        inputs = _on_disk((result.arrays["input"] for result in results if result.arrays), input_file)
        learner = _Learner(tuned, config, inputs, targets, parts)
        fitted = fit(learner, folder, schedule)
        learner.network.eval().load_state_dict(load_file(folder.path / WEIGHTS))
        return Trained(folder.path, fitted, frames, dict(zip(classes, learner.test().tolist(), strict=True)))
