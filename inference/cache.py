"""Prepared studies, kept by content and preprocessing version."""

import contextlib
import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inference.prepared import VERSION, Prepared
from inference.scans import ScanKind, Study, Volume


@dataclass(frozen=True)
class Cache:
    """Whatever uses an entry holds a hard link to it, so the link count tells when nothing does."""

    path: Path

    def fetch(self, study: Study, kind: ScanKind, folder: Path, prepare: Callable[[], Prepared]) -> Path:
        entry = self.path / f"{content_name(study, f'{VERSION} {kind}')}.safetensors"
        if not entry.exists():
            prepare().save(entry)
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (folder / entry.name).hardlink_to(entry)
        return folder / entry.name

    def remove_with(self, folder: Path) -> None:
        """Delete a folder, and the entries that only it used."""
        entries = [self.path / link.name for link in folder.rglob("*.safetensors")]
        shutil.rmtree(folder, ignore_errors=True)
        for entry in entries:
            if entry.exists() and entry.stat().st_nlink == 1:
                entry.unlink()


def content_name(study: Study, use: str = "") -> str:
    scan = study.scan
    digest = hashlib.sha256(use.encode())
    if study.measures:
        digest.update(repr(sorted(study.measures.items())).encode())
    if isinstance(scan, Volume):
        digest.update(scan.weighting.encode())
    for array in (scan.voxels, scan.affine) if isinstance(scan, Volume) else scan.images:
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
