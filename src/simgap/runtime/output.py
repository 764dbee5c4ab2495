"""The one way in which commands write: they replace only their own unchanged files, and all at once.

New files are staged in a hidden folder, and their digests are added to the command's record. Renaming that
folder commits them. Only then are they moved into place, which a later call completes after a kill.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from simgap.errors import InputError, some
from simgap.runtime.cache import cache_folder
from simgap.runtime.digests import file_digest
from simgap.runtime.files import write_whole
from simgap.runtime.records import BACKUP, PREFIX, UNVERIFIED, Digests, read_record, record_lines

_PART, _COMMITTED = ".part", ".committed"
# Gives the path at which to write the file of a name.
Stage = Callable[[str], Path]


class Output:
    """One command's files in a folder. Nothing is written until a set of files is complete.

    `unrecorded` tells which files are the command's in a folder that has no record, such as one from an
    earlier version or a copy without hidden files. Those whose digest it cannot know get a backup.
    """

    def __init__(
        self, path: str | Path, command: str, unrecorded: Callable[[Path], Digests] = lambda _: {}
    ) -> None:
        self.path = Path(path).expanduser()
        self._record = self.path / f"{PREFIX}{command}"
        if self.path.exists() and not self.path.is_dir():
            raise self.refusal("this is a file")
        with self._writing():
            # A folder that cannot be written is found now, and not after the work.
            nearest = next(place for place in (self.path, *self.path.absolute().parents) if place.exists())
            tempfile.TemporaryFile(dir=nearest).close()
            self._digests = read_record(self._record)
            found = {} if self._record.exists() else unrecorded(self.path)
            self._adopted = {name: found[name] for name in found if (self.path / name).exists()}
            self._digests |= self._adopted
            for staged in sorted(self.path.glob(f"{self._record.name}.*{_COMMITTED}")):
                self._move_in(staged)

    def refusal(self, problem: str) -> InputError:
        return InputError(problem, f"{self._elsewhere().capitalize()}.", self.path)

    def is_empty(self) -> bool:
        return not any(self.path.glob("[!.]*"))

    def other_files(self) -> InputError:
        names = sorted(path.name for path in self.path.glob("[!.]*"))
        return self.refusal(f"the folder holds other files ({some(names, 3)})")

    def has(self, name: str) -> bool:
        """A power cut can leave a file empty, and it is then as good as missing."""
        return (path := self.path / name).is_file() and path.stat().st_size > 0

    def is_free(self, name: str) -> bool:
        """Whether writing or removing a file of this name would lose nothing."""
        path = self.path / name
        if path.is_symlink() or self._obstacle(name):
            return False
        if not path.exists():
            return True
        if not path.is_file():
            return False
        digest = file_digest(path)
        if not self._is_recorded(name, digest):
            # Another run may have written it since the record was read.
            self._digests |= read_record(self._record)
        return self._is_recorded(name, digest)

    def check(self, names: Iterable[str]) -> None:
        """Refuse unless each of these names is free. Commands call this before their work."""
        for name in names:
            with self._writing():
                if self.is_free(name):
                    continue
            path = self._obstacle(name) or self.path / name
            edited = name in self._digests and path == self.path / name
            cause = "has been edited or damaged" if edited else "is in the way, and is not this command's"
            raise InputError(f"this file {cause}", f"Move it away, or {self._elsewhere()}.", path)

    def write(self, files: Mapping[str, bytes]) -> None:
        with self.staging() as stage:
            for name, content in files.items():
                stage(name).write_bytes(content)

    @contextmanager
    def batches(self, size: int) -> Iterator[Callable[[str, bytes], None]]:
        """For many files that each stand alone: a commit costs more than a small file does.

        Those that wait are also written after an error or an interrupt.
        """
        waiting = dict[str, bytes]()

        def flush() -> None:
            files = waiting.copy()
            waiting.clear()
            if files:
                self.write(files)

        def write(name: str, content: bytes) -> None:
            waiting[name] = content
            if len(waiting) >= size:
                flush()

        try:
            yield write
        finally:
            flush()

    @contextmanager
    def staging(self) -> Iterator[Stage]:
        """The staged files take their places together when the block ends, or after an error none does."""
        staged = self.path / f"{self._record.name}.{uuid4().hex}{_PART}"

        def stage(name: str) -> Path:
            (path := _staged(staged, name)).parent.mkdir(parents=True, exist_ok=True)
            return path

        with self._writing():
            try:
                staged.mkdir(parents=True)
                yield stage
                self._prepare(staged)
                committed = staged.rename(staged.with_suffix(_COMMITTED))
            finally:
                shutil.rmtree(staged, ignore_errors=True)
            self._move_in(committed)

    def remove_others(self, kept: Collection[str]) -> None:
        """Remove the command's unchanged files but these."""
        with self._writing():
            for name in sorted(self._digests.keys() - kept):
                if self.is_free(name):
                    self._back_up(name)
                    (self.path / name).unlink(missing_ok=True)
            left = {
                name: {file_digest(self.path / name)} & digests or digests
                for name, digests in sorted(self._digests.items())
                if (self.path / name).is_file()
            }
            write_whole(self._record, record_lines(left))
            self._digests = left

    def _prepare(self, staged: Path) -> None:
        new = {}
        for name in _staged_names(staged):
            digest = file_digest(_staged(staged, name))
            if self.has(name) and file_digest(self.path / name) == digest:
                _staged(staged, name).unlink()
            else:
                new[name] = digest
        self.check(new)
        added = dict(self._adopted)
        for name, digest in new.items():
            if digests := {digest, *self._back_up(name)} - self._digests.get(name, set()):
                added[name] = added.get(name, set()) | digests
        if self._adopted and not self._record.exists():
            write_whole(self._record, record_lines(added))
        elif added:
            # Appending keeps the cost of a frame the same, however many came before it.
            with self._record.open("ab") as file:
                file.write(record_lines(added))
        self._adopted = {}
        for name, digests in added.items():
            self._digests[name] = self._digests.get(name, set()) | digests

    def _move_in(self, staged: Path) -> None:
        # Another run that opens the folder may move some of them first.
        for name in _staged_names(staged):
            self.check([name])
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                _staged(staged, name).replace(self.path / name)
        shutil.rmtree(staged, ignore_errors=True)

    def _back_up(self, name: str) -> list[str]:
        """Keep a copy of a file that may have been edited, and return its digest if there was one."""
        if self._digests.get(name) != {UNVERIFIED} or not self.has(name):
            return []
        digest = file_digest(path := self.path / name)
        write_whole(self.path / BACKUP / f"{path.stem}-{digest[:12]}{path.suffix}", path.read_bytes())
        return [digest]

    def _is_recorded(self, name: str, digest: str) -> bool:
        digests = self._digests.get(name, set())
        return digest in digests or digests == {UNVERIFIED} or (bool(digests) and not self.has(name))

    def _obstacle(self, name: str) -> Path | None:
        """What stands where a folder of this name's should be: a file, or a link that leads elsewhere."""
        relative, folder = Path(name), self.path
        if relative.is_absolute() or ".." in relative.parts:
            return self.path / name
        for part in relative.parts[:-1]:
            if (folder := folder / part).is_symlink() or folder.is_file():
                return folder
        return None

    def _elsewhere(self) -> str:
        cached = self.path.is_relative_to(cache_folder())
        return "run `simgap cache --clear`" if cached else "choose a new or empty folder"

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"the result cannot be written ({error.strerror or error})"
            remedy = "Free some space or choose another folder, and run it again."
            raise InputError(problem, remedy, self.path) from error


def complete_stopped_write(folder: Path) -> None:
    """For readers of files that belong together, in case a kill came while they were moved into place."""
    for staged in folder.glob(f"{PREFIX}*{_COMMITTED}"):
        Output(folder, staged.name.removeprefix(PREFIX).partition(".")[0])


def _staged(folder: Path, name: str) -> Path:
    """With a suffix, so that other programs do not take what a kill leaves behind for an image or a table."""
    return folder / f"{name}{_PART}"


def _staged_names(folder: Path) -> list[str]:
    found = list[str]()
    for parent, _, names in os.walk(folder):
        start = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        found += (start + name.removesuffix(_PART) for name in names if name.endswith(_PART))
    return sorted(found)
