"""The noisy answers that a site has given in a run. A second draw of noise would spend privacy again."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from federation.refusals import Refusal, require
from inference.files import write_atomically


@dataclass(frozen=True)
class Releases:
    folder: Path  # the site's for the run

    def once(self, name: str, asked: str, answer: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """Kept on disk before it is returned. Under the same name, the same is asked again or the site refuses."""
        if not self._file(name).exists():
            write_atomically(self._file(name), save({"answer": answer()}, {"asked": asked}))
        with safe_open(self._file(name), "numpy") as file:
            require(file.metadata().get("asked") == asked and not self._closed.exists(), Refusal.PRIVACY_SPENT)
            return file.get_tensor("answer")

    def retire(self, name: str) -> None:
        """Free an answer's room on disk. It stays given."""
        if self._file(name).exists():
            write_atomically(self._file(name), save({}, {"retired": "yes"}))

    def close(self) -> None:
        """Before the folder is deleted. A client that has yet to be ended would otherwise answer everything anew."""
        write_atomically(self._closed, b"")

    @property
    def _closed(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.closed")

    def _file(self, name: str) -> Path:
        return self.folder / "releases" / f"{name}.safetensors"
