"""A dataset that comes as one zip, perhaps beside its table."""

import shutil
from pathlib import Path

from inference.datasets.folder import is_paperwork
from inference.limits import MAX_DATASET_BYTES, MAX_DATASET_FILES
from inference.reading import unpack_zip
from inference.reading.files import is_clutter


def unpack_in_place(files: Path) -> None:
    """Replace such a zip with a folder of the same name. It is safe to repeat after a crash at any step."""
    partial, whole = files.with_name("unpacking"), files.with_name("unpacked")
    while len(others := _contents(files)) == 1 and others[0].is_dir():  # a chosen folder comes under its own name
        files = others[0]
    if not whole.exists() and len(others) == 1 and others[0].suffix.lower() == ".zip":
        shutil.rmtree(partial, ignore_errors=True)
        (partial / others[0].name).mkdir(parents=True)
        room = min(MAX_DATASET_BYTES, shutil.disk_usage(files).free // 2)
        unpack_zip(others[0], partial / others[0].name, max_files=MAX_DATASET_FILES, max_bytes=room)
        partial.rename(whole)
    for folder in whole.glob("*"):
        (files / folder.name).unlink(missing_ok=True)
        folder.rename(files / folder.name)


def _contents(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not is_paperwork(path) and not is_clutter(path.name)]
