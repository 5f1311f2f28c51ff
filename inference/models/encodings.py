"""A network's frozen work on each prepared study, done once and kept on disk."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save

from inference.files import write_atomically
from inference.models.cards import FORMAT
from inference.models.networks import Encoded, Network, on_device
from inference.prepared import Prepared


class Encodings:
    """Entries lie in `features/` beside the prepared files, under the same names. Any of them may be deleted."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def of_study(self, prepared: Path, rows: slice = slice(None)) -> Encoded:
        if not self._network.cache_key:
            return on_device(self._network.encode(Prepared.load(prepared)), rows)
        path = prepared.parent / "features" / f"{FORMAT}-{self._network.cache_key}" / prepared.name
        if not path.exists():
            write_atomically(path, save(dict(self._network.encode(Prepared.load(prepared)))))
        with safe_open(path, "pt") as file:
            return on_device({name: file.get_slice(name)[rows] for name in file.keys()})  # noqa: SIM118 - not a dict

    def of_slices(self, slices: Sequence[tuple[Path, int]]) -> Encoded:
        return joined([self.of_study(prepared, slice(index, index + 1)) for prepared, index in slices])


def joined(parts: Sequence[Encoded]) -> Encoded:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
