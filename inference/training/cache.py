"""The frozen backbone's work on each prepared study, done once and kept on disk."""

import hashlib
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from inference.device import device
from inference.files import write_atomically
from inference.models.cards import FORMAT
from inference.models.network import Network
from inference.models.recipes import Recipe
from inference.prepared import VERSION, Prepared


class FeatureCache:
    """Entries lie in `features/` beside the prepared files, under the same names. Any of them may be deleted."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        self._network = network
        settings = recipe.model_dump_json(include={"backbone", "apply_mask", "colour_map", "tuned_blocks"})
        self._key = hashlib.sha256(f"{FORMAT} {VERSION} {settings}".encode()).hexdigest()[:12]

    def features(self, prepared: Path) -> Tensor:
        return self._read(prepared, "features")

    def tokens(self, prepared: Path) -> Tensor:
        return self._read(prepared, "tokens")

    def _read(self, prepared: Path, name: str) -> Tensor:
        path = prepared.parent / "features" / self._key / prepared.name
        if not path.exists():
            with torch.no_grad():
                tokens = self._network.tokens(Prepared.load(prepared))
                write_atomically(path, save({"tokens": tokens, "features": self._network.features(tokens)}))
        with safe_open(path, "pt") as file:
            return file.get_tensor(name).to(device())
