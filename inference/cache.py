"""Prepared studies, kept by content and preprocessing version."""

import contextlib
import hashlib
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inference.prepared import VERSION, Prepared
from inference.scans import Scan, ScanKind, Volume

Content = Scan | dict[str, float]  # pixels, or measures by name


@dataclass(frozen=True)
class Cache:
    """Whatever uses an entry holds a hard link to it, so the link count tells when nothing does."""

    path: Path

    def fetch(self, content: Content, kind: ScanKind, folder: Path, prepare: Callable[[], Prepared]) -> Path:
        entry = self.path / f"{content_name(content, f'{VERSION} {kind}')}.safetensors"
        if not entry.exists():
            prepare().save(entry)
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (folder / entry.name).hardlink_to(entry)
        return folder / entry.name

    def remove_with(self, folder: Path) -> None:
        """Delete a folder, and the entries that only it used."""
        self.remove([path for path in folder.rglob("*.safetensors") if path.is_file()])
        shutil.rmtree(folder, ignore_errors=True)

    def remove(self, links: Iterable[Path]) -> None:
        for link in links:
            link.unlink(missing_ok=True)
            if (entry := self.path / link.name).exists() and entry.stat().st_nlink == 1:
                entry.unlink(missing_ok=True)


def content_name(content: Content, use: str = "") -> str:
    digest = hashlib.sha256(use.encode())
    if isinstance(content, dict):
        digest.update(repr(sorted(content.items())).encode())
        return digest.hexdigest()
    if isinstance(content, Volume):
        digest.update(content.weighting.encode())
    for array in (content.voxels, content.affine) if isinstance(content, Volume) else content.images:
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
