"""Detectors from image files on a GPU: simgap against batched transformers and Ultralytics, side by side.

    python benchmarks/detector_gpu.py IMAGE_FOLDER [MODEL ...]

The images need one size, so that no peer pads them. A model is Ultralytics weights, a transformers detector,
or the name of an architecture (detr, rt_detr, yolo11n and so on), which gets seeded random weights.
The peers get a loader with a worker on every core, cuDNN's tuning, and the better of two batch sizes.
Loading is not timed. All compute in float32, but the rows marked TF32, which is PyTorch's default.
Exits with 1 if simgap is under twice as fast as the best peer in float32, or its detections differ.
"""

import argparse
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import torch
from PIL import Image
from race import row, timed
from torch.utils.data import DataLoader

from simgap.images.files import SUFFIXES, read_size
from simgap.models import detect, open_detector
from simgap.runtime import cache_folder
from simgap.runtime.hub import is_hub_name, model_folder
from simgap.runtime.resources import cores
from simgap.tasks.detection.models.detections import MAX_BOXES, MIN_SCORE
from simgap.tasks.detection.models.ultralytics_weights import import_ultralytics

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
MIN_SPEED_UP = 2
BATCHES = (16, 64)
# Rounding decides some overlaps and thresholds, so this share of boxes may find no equal.
MAX_UNEQUAL = 0.005


def calibrate(network, run):
    """Normalise each layer on real frames, as training would. Otherwise the signal dies or explodes."""

    def measure(layer, given):
        layer.running_var[:], layer.running_mean[:] = torch.var_mean(given[0], (0, 2, 3))
        layer.weight.fill_(0.5)

    layers = [layer for layer in network.modules() if hasattr(layer, "running_var")]
    hooks = [layer.register_forward_pre_hook(measure) for layer in layers]
    output = run()
    for hook in hooks:
        hook.remove()
    return output


@torch.no_grad()
def random_transformer(kind, image, folder):
    import transformers

    config = transformers.AutoConfig.for_model(kind, num_labels=91)
    model = transformers.AutoModelForObjectDetection.from_config(config).eval().to(DEVICE)
    processor = (transformers.DetrImageProcessor if kind == "detr" else transformers.RTDetrImageProcessor)()
    for weights in model.parameters():
        if weights.ndim > 1:
            torch.nn.init.kaiming_normal_(weights, nonlinearity="linear")
    calibrate(model, lambda: model(**processor(Image.open(image), return_tensors="pt").to(DEVICE)))
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def letterboxed(file, size):
    from ultralytics.data.augment import LetterBox

    pixels = cv2.cvtColor(LetterBox(size, auto=True)(image=cv2.imread(file)), cv2.COLOR_BGR2RGB)
    return torch.from_numpy(pixels).permute(2, 0, 1)


@torch.no_grad()
def random_yolo(kind, image, path):
    """A tenth of its candidates pass the lowest score, and a few are confident."""
    import_ultralytics()
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel(f"{kind}.yaml", verbose=False).eval().to(DEVICE)
    pixels = letterboxed(image, 640)[None].to(DEVICE)
    heads = [branch[-1] for branch in model.model[-1].cv3]
    for head in heads:
        head.bias.zero_()
    logits = calibrate(model, lambda: model(pixels / 255))[0][0, 4:].amax(0).logit()
    low, high = logits.quantile(logits.new_tensor([0.9, 0.999]))
    gain = -np.log(MIN_SCORE) / float(high - low)
    for head in heads:
        head.weight *= gain
        head.bias -= high * gain
    torch.save({"model": model.cpu(), "train_args": {"imgsz": 640, "task": "detect"}}, path)
    return path


class Prepared(torch.utils.data.Dataset):
    def __init__(self, files, prepare):
        self.files, self.prepare = files, prepare

    def __len__(self):
        return len(self.files)

    def __getitem__(self, at):
        return self.prepare(self.files[at])


def loader(files, prepare, batch):
    settings = {"num_workers": cores(), "pin_memory": DEVICE == "cuda", "persistent_workers": True}
    return DataLoader(Prepared(files, prepare), batch, **settings)


def transformers_peers(folder, files):
    """Each gives rows of corners, score and class name for every frame."""
    import transformers

    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    model = transformers.AutoModelForObjectDetection.from_pretrained(folder).eval().to(DEVICE)
    names, size = np.array([name for _, name in sorted(model.config.id2label.items())]), read_size(files[0])

    def prepare(file):
        return processor(Image.open(file).convert("RGB"), return_tensors="pt")["pixel_values"][0]

    def run(batches):
        for pixels in batches:
            outputs = model(pixels.to(DEVICE, non_blocking=True))
            outputs.logits, outputs.pred_boxes = outputs.logits.cpu(), outputs.pred_boxes.cpu()
            for found in processor.post_process_object_detection(outputs, 0, [size[::-1]] * len(pixels)):
                yield found["boxes"].numpy(), found["scores"].numpy(), names[found["labels"].numpy()]

    for batch in BATCHES:
        batches = loader(files, prepare, batch)
        yield f"transformers, loader, batch {batch}", lambda batches=batches: list(run(batches))


def ultralytics_peers(path, files):
    model = import_ultralytics().YOLO(path)
    from ultralytics.utils.ops import scale_boxes

    settings = {"conf": MIN_SCORE, "max_det": MAX_BOXES, "device": DEVICE, "verbose": False}
    names, size = np.array(list(model.names.values())), read_size(files[0])[::-1]
    prepare = partial(letterboxed, size=model.overrides["imgsz"])

    def run(batches):
        for pixels in batches:
            for result in model.predict(pixels.to(DEVICE, non_blocking=True) / 255, **settings):
                rows = result.boxes.data.cpu().numpy()
                yield (
                    scale_boxes(pixels.shape[2:], rows[:, :4], size),
                    rows[:, 4],
                    names[rows[:, 5].astype(int)],
                )

    def from_folder():
        for result in model.predict(Path(files[0]).parent, batch=BATCHES[0], stream=True, **settings):
            rows = result.boxes.data.cpu().numpy()
            yield rows[:, :4], rows[:, 4], names[rows[:, 5].astype(int)]

    for batch in BATCHES:
        batches = loader(files, prepare, batch)
        yield f"Ultralytics, loader, batch {batch}", lambda batches=batches: list(run(batches))
    yield f"Ultralytics on the folder, batch {BATCHES[0]}", lambda: list(from_folder())


@contextmanager
def tuned(precision):
    torch.backends.cudnn.benchmark, torch.backends.cudnn.conv.fp32_precision = True, precision
    with torch.inference_mode():
        yield
    torch.backends.cudnn.benchmark = False


def differences(found, expected):
    """Each expected box's difference in score from its equal: one of its class within a tenth of a pixel."""
    for (boxes, scores, names), (own_boxes, own_scores, own_names) in zip(expected, found, strict=False):
        near = (np.abs(boxes[:, None] - own_boxes).max(2) < 0.1) & (names[:, None] == own_names)
        yield from np.where(near, np.abs(scores[:, None] - own_scores), np.inf).min(1, initial=np.inf)


def compared(name, found, expected):
    apart = np.array(list(differences(found, expected)))
    unequal = np.mean(apart > 1e-4)
    print(
        f"{name} against the peer in float32: {unequal:.2%} of {len(apart):,} boxes are more than 0.1 pixels "
        f"or 1e-4 in score off; the median score is {np.median(apart):.0e} off"
    )
    return unequal <= MAX_UNEQUAL


def simgap_run(detector, files):
    shutil.rmtree(cache_folder() / "frames", ignore_errors=True)
    return timed(detect, detector, files, confidence=0)


def race(name, path, files, distinct, rounds):
    detector = open_detector(path, device=DEVICE)
    start, _ = simgap_run(detector, files[:64])
    runs = [simgap_run(detector, files) for _ in range(rounds)]
    ours = median(seconds for seconds, _ in runs) / len(files)
    found = [
        (
            part["left", "top", "right", "bottom"].to_numpy(),
            part["score"].to_numpy(),
            part["class"].to_numpy(),
        )
        for part in (runs[-1][1].table.filter(position=at) for at in range(distinct))
    ]
    print(f"{name}: simgap {1 / ours:,.0f} frames a second, after {start:.1f} s to load and start")
    ratios = {}
    for peer, run in (ultralytics_peers if path.suffix == ".pt" else transformers_peers)(path, files):
        with tuned("ieee"):
            expected = run()[:distinct]
            seconds = median(timed(run)[0] for _ in range(rounds))
        ratios[row(f"{name} from files, a frame", ours, peer, seconds / len(files))] = peer, run
    peer, run = ratios[min(ratios)]
    with tuned("tf32"):
        rounded = run()
        row(f"{name} from files, a frame", ours, f"{peer}, TF32", timed(run)[0] / len(files))
    compared("The peer in TF32", rounded, expected)
    return compared("simgap", found, expected) and min(ratios) >= MIN_SPEED_UP


def copies(sources, count, folder):
    """Bytes after an image's end are ignored, but keep a cache from serving one copy for another."""
    folder.mkdir()
    for at in range(count):
        source = sources[at % len(sources)]
        (folder / f"{at:06d}{source.suffix}").write_bytes(source.read_bytes() + str(at).encode())
    return sorted(map(str, folder.iterdir()))


def weights(name, image, scratch):
    torch.manual_seed(0)
    if Path(name).exists():
        return Path(name)
    if is_hub_name(name):
        return model_folder(name)
    if name.startswith("yolo"):
        return random_yolo(name, image, scratch / f"{name}.pt")
    return random_transformer(name, image, scratch / name)


def main(options, scratch):
    sources = sorted(path for path in options.images.rglob("*") if path.suffix.lower() in SUFFIXES)
    files = copies(sources, options.frames, scratch / "images")
    machine = torch.cuda.get_device_name() if DEVICE == "cuda" else "no GPU"
    print(f"{machine}, {cores()} cores, {len(files):,} frames of {read_size(files[0])}")
    distinct = min(len(sources), len(files))
    for name in options.models:
        yield race(name, weights(name, files[0], scratch), files, distinct, options.rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", type=Path)
    parser.add_argument("models", nargs="*", default=["detr", "yolo11n", "yolov8l"])
    parser.add_argument("--frames", type=int, default=2048)
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SIMGAP_CACHE"] = folder
        sys.exit(not all(list(main(parser.parse_args(), Path(folder)))))
