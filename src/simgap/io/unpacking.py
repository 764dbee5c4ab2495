"""Videos and archives to image files in the cache, by content, because frames are read by their paths."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from simgap.errors import InputError
from simgap.images.files import MAX_PIXELS, SUFFIXES
from simgap.io.limits import MAX_BYTES, MAX_FRAMES
from simgap.io.text import first_bytes, reading
from simgap.runtime import cache_folder, digest, file_digest, progress, write_whole
from simgap.runtime.cache import writing_cache

VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm")
_CONVERT = "Convert it to H.264 in MP4, or to images."
_COUNT = "frames.txt"
_AVI_OR_MATROSKA = (b"RIFF", b"\x1aE\xdf\xa3")
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")


def _folder(*content: object) -> tuple[Path, set[str]]:
    """The folder for this content, and the files that earlier runs finished in it."""
    folder = (cache_folder() / "unpacked" / digest(*content)).absolute()
    with writing_cache():
        folder.mkdir(parents=True, exist_ok=True)
        return folder, {
            entry.name for entry in os.scandir(folder) if entry.name[0] != "." and entry.stat().st_size
        }


def _store(path: Path, content: bytes) -> None:
    """Whole or not at all, so a stopped run resumes, and two runs can share the folder."""
    with writing_cache():
        write_whole(path, content)


def _check_space(needed: float, folder: Path, path: Path) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        problem = (
            f"its frames need about {needed / 1e9:,.0f} GB in the cache, where {free / 1e9:,.0f} are free"
        )
        raise InputError(problem, "Set SIMGAP_CACHE to a larger disk, or give fewer frames.", path)


def _open(path: Path) -> Any:
    import cv2

    # FFmpeg goes by the content, and would follow a playlist called .mp4 to other files or hosts.
    start = first_bytes(path, 8)
    known = start.startswith(_AVI_OR_MATROSKA) or start[4:] in _MP4_BOXES
    if not known or not (video := cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)).isOpened():
        raise InputError("this is not a video that can be read", _CONVERT, path)
    if video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
        raise InputError(f"its frames have more than {MAX_PIXELS:,} pixels", "Scale it down.", path)
    return video


def _decode(path: Path, folder: Path, done: set[str], wanted: set[int] | None) -> tuple[int, int]:
    """How many frames were decoded, and how many the file declares. It never seeks, which is inexact."""
    import cv2

    video, count, checked = _open(path), 0, False
    declared = max(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
    if declared > MAX_FRAMES:
        raise InputError(f"the video has more than {MAX_FRAMES:,} frames", "Cut it into parts.", path)
    for _ in progress(iter(video.grab, False), f"Decoding {path.name}", total=declared or None):
        if (wanted is None or count in wanted) and f"{count:06}.png" not in done:
            decoded, pixels = video.retrieve()
            if not decoded:
                raise InputError(f"frame {count} cannot be decoded", _CONVERT, path)
            content = cv2.imencode(".png", pixels)[1].tobytes()
            if not checked:
                _check_space(len(content) * (len(wanted or range(declared)) - len(done)), folder, path)
            checked = True
            _store(folder / f"{count:06}.png", content)
        count += 1
    if not count:
        raise InputError("no frame of this video can be decoded", _CONVERT, path)
    return count, declared


def video_frames(path: Path, numbers: Iterable[int] | None = None) -> tuple[dict[int, str], int, list[str]]:
    """Lossless images of these frames, or of all, counted from 0; how many the video has; and notes."""
    import cv2

    with reading(path):
        before = path.stat().st_mtime_ns
        folder, done = _folder(file_digest(path), cv2.__version__)
    wanted = None if numbers is None else set(numbers)

    def names(count: int) -> dict[int, str]:
        return {number: f"{number:06}.png" for number in range(count) if wanted is None or number in wanted}

    counts = (folder / _COUNT).read_bytes().split() if _COUNT in done else []
    count, declared = map(int, counts) if len(counts) == 2 and b"".join(counts).isdigit() else (0, 0)
    if not count or not done.issuperset(names(count).values()):
        count, declared = _decode(path, folder, done, wanted)
        if path.stat().st_mtime_ns != before:  # Its frames must not stay under the earlier content's name.
            shutil.rmtree(folder, ignore_errors=True)
            raise InputError("the video changed while it was read", "Wait until it is written.", path)
        _store(folder / _COUNT, f"{count} {declared}".encode())
    notes = []
    if declared > count + 1:
        notes.append(
            f"{path.name} declares {declared:,} frames, but {count:,} could be decoded. "
            "If it is damaged, frame numbers after the damage are off."
        )
    return {number: str(folder / name) for number, name in names(count).items()}, count, notes


@contextmanager
def open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Damage, or a password, shows only when a member is read."""
    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"the archive cannot be read ({error})", "Download it again.", path) from error


def extract(path: Path, folder: Path) -> Path:
    """All of a ZIP archive, into this folder."""
    if not zipfile.is_zipfile(path):
        raise InputError("this is no ZIP archive", "Check the path, or export it again.", path)
    with open_archive(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            problem = f"this unpacks to more than {MAX_BYTES >> 30} GiB"
            raise InputError(problem, "Export it without images, or unpack it yourself.", path)
        for member in progress(archive.infolist(), f"Unpacking {path.name}"):
            archive.extract(member, folder)
    return folder


def extract_to_cache(path: Path) -> Path:
    """For files that are read later, by their paths. Each is whole, also beside another run."""
    with reading(path):
        kept = _folder("extracted", file_digest(path))[0]
    with writing_cache(), TemporaryDirectory(prefix=".", dir=kept) as folder:
        for file in list(filter(Path.is_file, extract(path, Path(folder)).rglob("*"))):
            (place := kept / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            file.replace(place)
    return kept


def archive_images(path: Path, names: Iterable[str]) -> list[str | None]:
    """The image of a ZIP archive whose last folder and name are each of these, or None."""
    with open_archive(path) as archive:
        members = {
            "/".join(PurePosixPath(member.filename).parts[-2:]): member
            for member in archive.infolist()
            if PurePosixPath(member.filename).suffix.lower() in SUFFIXES
        }
        folder, done = _folder([(name, one.CRC, one.file_size) for name, one in members.items()])
        # Named by position, so no name in the archive decides where anything is written.
        stored = {name: f"{at:06}{PurePosixPath(name).suffix}" for at, name in enumerate(members)}
        names = list(names)
        missing = [name for name in names if name in stored and stored[name] not in done]
        if any(members[name].file_size > 8 * MAX_PIXELS for name in missing):
            raise zipfile.BadZipFile("it holds a file too large for an image")
        _check_space(sum(members[name].file_size for name in missing), folder, path)
        for name in progress(missing, f"Unpacking {path.name}", total=len(missing)):
            _store(folder / stored[name], archive.read(members[name]))
    return [str(folder / stored[name]) if name in stored else None for name in names]
