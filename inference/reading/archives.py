"""Unpacking zip archives that nobody vouches for."""

import io
import shutil
import stat
import zipfile
from pathlib import Path, PureWindowsPath

from inference.errors import Refused
from inference.limits import expansion_limit, in_words
from inference.reading.failures import refusing_damage

_INDEX_BYTES_PER_FILE = 1024
# Java programs, Office documents and OpenDocument files are zips too, and are full of pictures.
_NOT_AN_ARCHIVE = {"META-INF/MANIFEST.MF", "[Content_Types].xml", "mimetype"}


def unpack_zip(archive: Path, folder: Path, *, max_files: int, max_bytes: int) -> list[Path]:
    """Unpack an archive into a folder, and return the files written. Nothing that exists is overwritten.

    The whole index is checked before the first byte is written. If the data then proves damaged, the caller
    removes the folder. A Java program or an Office document yields no files.
    """
    with refusing_damage("The zip archive"), _IndexGuard(archive, max_files) as file, zipfile.ZipFile(file) as opened:
        if _NOT_AN_ARCHIVE.intersection(opened.namelist()):
            return []
        members = [member for member in opened.infolist() if not member.filename.endswith(("/", "\\"))]
        if len(members) > max_files:
            raise _too_many(max_files)
        # zipfile never yields more than a member's declared size, so the declared sizes bound what is written.
        _check_size(sum(member.file_size for member in members), archive.stat().st_size, max_bytes)
        targets = [_target(member, folder.resolve()) for member in members]
        return [_extract(opened, members[index], target, index) for index, target in enumerate(targets)]


class _IndexGuard(io.FileIO):
    """zipfile reads an archive's index in one piece and builds an object per entry, before anyone can count them."""

    def __init__(self, path: Path, max_files: int) -> None:
        super().__init__(path)
        self.max_files = max_files

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > 2**21 + self.max_files * _INDEX_BYTES_PER_FILE:
            raise _too_many(self.max_files)
        return super().read(size)


def _too_many(max_files: int) -> Refused:
    return Refused(f"The zip archive holds too many files: there is room for {max_files:,}. Send fewer at a time.")


def _check_size(unpacked: int, packed: int, max_bytes: int) -> None:
    if unpacked > expansion_limit(packed):
        raise Refused(
            f"The zip archive would unpack to {in_words(unpacked)}, {unpacked // packed:,} times its size. "
            "Scans do not compress like that, and zip bombs do. Export the study again."
        )
    if unpacked > max_bytes:
        raise Refused(
            f"The zip archive is too large: it would unpack to {in_words(unpacked)}, and there is room for "
            f"{in_words(max_bytes)}. Send less at a time."
        )


def _target(member: zipfile.ZipInfo, folder: Path) -> Path:
    name = PureWindowsPath(member.filename)  # splits on either slash, and knows drive letters
    target = folder.joinpath(*name.parts)
    if name.anchor or ".." in name.parts or folder not in target.resolve().parents:
        raise Refused("The zip archive holds a path that leads outside it. Pack the files again from their folder.")
    if stat.S_ISLNK(member.external_attr >> 16):
        raise Refused("The zip archive holds a symbolic link. Pack the files themselves.")
    if member.flag_bits & 1:
        raise Refused("The zip archive is protected by a password. Unpack it, and send the files.")
    # zipfile puts no bound on what one block of bzip2 or LZMA expands to.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Refused("The zip archive uses an unusual kind of compression. Unpack it, and send the files.")
    return target


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path, index: int) -> Path:
    if target.exists():  # some exports give different images one name
        target = target.with_stem(f"{target.stem}~{index}")
    target.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(member) as source, target.open("xb") as sink:
        shutil.copyfileobj(source, sink)
    return target
