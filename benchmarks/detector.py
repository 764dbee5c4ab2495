"""A detector from image files on the CPU: simgap against the transformers pipeline, side by side.

    python benchmarks/detector.py IMAGE_FOLDER

The two take turns, and simgap's cache of frames is emptied before each of its turns. Loading, and simgap's
one conversion, are timed apart. Exits with 1 if simgap is under 2.5 times as fast, or if its
scores lie over 3 times as far from those in float64 as PyTorch's own in float32, in median or maximum.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import torch
from PIL import Image
from race import row, timed

from simgap.images.files import SUFFIXES, read_size
from simgap.models import detect, open_detector
from simgap.runtime import cache_folder
from simgap.runtime.hub import model_folder

CONFIDENCE = 0.1
MIN_SPEED_UP = 2.5
# Another order of summation rounds differently, and the largest error is a single draw.
MAX_ERROR_RATIO = 3


def check_boxes(table, peer):
    """The two outputs must hold the same boxes and classes."""
    theirs = [(position, found) for position, frame in enumerate(peer) for found in frame]
    assert table.select("position", "class").rows() == [(at, found["label"]) for at, found in theirs]
    # The pipeline cuts its corners to whole pixels.
    corners = table.select("left", "top", "right", "bottom").to_numpy()
    assert np.abs(corners - [list(found["box"].values()) for _, found in theirs]).max() < 1.05


def plain_scores(peer, files, precision):
    """Those of all the network's boxes, in its own order."""
    model, processor, scores = peer.model.to(precision), peer.image_processor, []
    for file in files:
        pixels = processor(Image.open(file).convert("RGB"), return_tensors="pt")["pixel_values"]
        with torch.no_grad():
            (found,) = processor.post_process_object_detection(model(pixels.to(precision)), 0)
        scores += found["scores"].tolist()
    return np.array(scores)


def rounds_like_pytorch(detector, peer, files):
    found = detect(detector, files, confidence=0).table["score"].to_numpy()
    plain, exact = (plain_scores(peer, files, precision) for precision in (torch.float32, torch.float64))
    ours, theirs = (np.quantile(np.abs(scores - exact), [0.5, 1]) for scores in (found, plain))
    print(
        f"errors of {len(exact):,} scores against float64, median and largest: "
        f"simgap {ours[0]:.1e} and {ours[1]:.1e}, PyTorch in float32 {theirs[0]:.1e} and {theirs[1]:.1e}"
    )
    return (ours <= MAX_ERROR_RATIO * theirs).all()


def main(options):
    files = sorted(str(path) for path in options.images.rglob("*") if path.suffix.lower() in SUFFIXES)
    files = files[: options.frames]
    one_of_each_size = list({read_size(file): file for file in files}.values())
    detector = open_detector(options.model, device="cpu")

    from transformers import pipeline

    def start_peer():
        peer = pipeline("object-detection", str(model_folder(options.model)), device="cpu")
        peer(one_of_each_size)
        return peer

    peer_start, peer = timed(start_peer)
    first_start, _ = timed(detect, detector, one_of_each_size, confidence=CONFIDENCE)
    shutil.rmtree(cache_folder() / "frames")
    detector = open_detector(options.model, device="cpu")
    later_start, _ = timed(detect, detector, one_of_each_size, confidence=CONFIDENCE)

    ours, theirs = [], []
    for _ in range(options.rounds):
        seconds, expected = timed(peer, files, threshold=CONFIDENCE)
        theirs.append(seconds / len(files))
        shutil.rmtree(cache_folder() / "frames")
        seconds, detected = timed(detect, detector, files, confidence=CONFIDENCE)
        ours.append(seconds / len(files))
        check_boxes(detected.table, expected)
    cached, _ = timed(
        lambda: detect(open_detector(options.model, device="cpu"), files, confidence=CONFIDENCE)
    )

    print(f"{options.model}, {len(files)} frames, {len(detected.table)} boxes, {os.cpu_count()} cores")
    speed_up = row("DETR from files, a frame", median(ours), "transformers pipeline", median(theirs))
    print(
        f"loading and {len(one_of_each_size)} frames, imports apart: pipeline {peer_start:.1f} s; "
        f"simgap {first_start:.1f} s the first time, {later_start:.1f} s later"
    )
    print(f"all frames cached: {cached:.2f} s")
    return rounds_like_pytorch(detector, peer, files) and speed_up >= MIN_SPEED_UP


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", type=Path)
    parser.add_argument("--model", default="facebook/detr-resnet-50", help="a name on the hub")
    parser.add_argument("--frames", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SIMGAP_CACHE"] = folder
        sys.exit(0 if main(parser.parse_args()) else 1)
