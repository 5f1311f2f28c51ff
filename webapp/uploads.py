"""Uploaded files, streamed to disk and then moved to where they are kept."""

import hashlib
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from rest_framework import serializers

from inference.errors import Refused
from inference.files import MAX_NAME_BYTES, has_overlong_name, path_inside


class Upload(UploadedFile):
    """A file on disk that is not held open: a study has more files than a process has descriptors."""

    def __init__(self, path: Path, name: str, size: int, digest: str) -> None:
        super().__init__(None, name, size=size)
        self.path = path
        self.digest = digest

    def close(self) -> None:
        self.path.unlink(missing_ok=True)


class ToDiskHandler(FileUploadHandler):
    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        descriptor, path = tempfile.mkstemp(".upload")
        self._path = Path(path)
        self._file = os.fdopen(descriptor, "wb")
        self._digest = hashlib.sha256()

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self._file.write(raw_data)
        self._digest.update(raw_data)

    def file_complete(self, file_size: int) -> Upload:
        self._file.close()
        return Upload(self._path, self.file_name or "", file_size, self._digest.hexdigest())

    def upload_interrupted(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
            self._path.unlink(missing_ok=True)


class FilesSerializer(serializers.Serializer):
    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        allow_empty=False,
        error_messages={"required": "Send at least one file.", "empty": "Send at least one file."},
    )
    paths = serializers.ListField(
        child=serializers.CharField(max_length=1000, trim_whitespace=False),
        default=list,
        help_text="Each file's path inside the folder that it came from, in the order of `files`.",
    )


@contextmanager
def stored(files: Sequence[Upload], paths: Sequence[str], folder: Path) -> Iterator[None]:
    """Move the files into `files/` in a new folder, and take that folder away again if the block fails."""
    try:
        for file, place in zip(files, places_of(files, paths), strict=True):
            target = folder / "files" / place
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                file.path.rename(target)
            except (FileExistsError, NotADirectoryError, IsADirectoryError):
                raise Refused(f"“{place}” uses one name for both a file and a folder.") from None
        yield
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def places_of(files: Sequence[Upload], paths: Sequence[str]) -> list[PurePosixPath]:
    if paths and len(paths) != len(files):
        raise Refused(f"There are {len(files)} files and {len(paths)} paths. Send one path a file, or none.")
    return list(_places(paths or [file.name or "" for file in files]))


def _places(paths: Sequence[str]) -> Iterator[PurePosixPath]:
    """Where each file goes. Series often repeat one another's file names, and no file may replace another."""
    seen: Counter[PurePosixPath] = Counter()
    for text in paths:
        if not (place := path_inside(text)):
            raise Refused(f"“{text}” is not a path inside the uploaded folder.")
        if has_overlong_name(place):
            raise Refused(f"A name in “{text[:40]}…” is longer than {MAX_NAME_BYTES} bytes. Shorten it.")
        while seen[place]:
            seen[place] += 1
            place = f"repeat-{seen[place]}" / place
        seen[place] += 1
        yield place
