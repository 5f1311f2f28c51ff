"""Where a file may go, and writing one that another process may be about to read."""

import os
import secrets
from pathlib import Path, PurePosixPath, PureWindowsPath

MAX_NAME_BYTES = 255


def path_inside(text: str) -> PurePosixPath | None:
    """A relative path typed with either kind of slash, or None if it is empty or leads out of its folder."""
    path = PureWindowsPath(text)
    return None if path.anchor or ".." in path.parts or not path.parts else PurePosixPath(*path.parts)


def has_overlong_name(path: PurePosixPath) -> bool:
    return max(len(part.encode()) for part in path.parts) > MAX_NAME_BYTES


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Write a file that only its owner can read, and that is either whole or absent after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
