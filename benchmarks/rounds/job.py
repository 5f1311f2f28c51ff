"""The same work for every contender: rounds of FedAvg in which a site only adds its own step to the weights.

Needs numpy alone, since NVIDIA FLARE's venv imports it too.
"""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_FOLDER = "WARDROUND_BENCHMARK_JOB"


@dataclass(frozen=True)
class Job:
    folder: Path
    sizes: list[int]  # of the model's tensors
    sites: int
    rounds: int

    def publish(self) -> dict[str, str]:
        """The environment in which another process finds this job."""
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "job.json").write_text(json.dumps(asdict(self), default=str))
        np.save(self.folder / "step.npy", self._random(1) * np.float32(0.01))
        return os.environ | {_FOLDER: str(self.folder), "PYTHONPATH": str(Path(__file__).parents[2])}

    @classmethod
    def published(cls) -> "Job":
        folder = Path(os.environ[_FOLDER])
        return cls(**json.loads((folder / "job.json").read_text()) | {"folder": folder})

    def start(self) -> Floats:
        return self._random(0)

    def step(self) -> Floats:
        return np.load(self.folder / "step.npy", mmap_mode="r")

    def tensors(self, flat: Floats) -> list[Floats]:
        return np.split(flat, np.cumsum(self.sizes)[:-1])

    def patients(self, site: int) -> int:
        """Sites count from 0."""
        return 250 * (site % 4 + 1)

    def stride(self, site: int) -> float:
        return (site + 1) / self.sites

    def trained(self, site: int, weights: Floats, step: Floats) -> Floats:
        moved = step * np.float32(self.stride(site))
        moved += weights
        return moved

    def finish(self, seconds: list[float], model: Floats, **figures: float) -> None:
        """Called by the contender's server, with the time that each round took."""
        np.save(self.folder / "model.npy", model)
        (self.folder / "result.json").write_text(json.dumps({"rounds": seconds, **figures}))

    def result(self) -> dict[str, float]:
        """A first round also starts things up, so it counts only if there is no other."""
        result = json.loads((self.folder / "result.json").read_text())
        seconds, sites = result.pop("rounds"), range(self.sites)
        stride = np.average([self.stride(site) for site in sites], weights=[self.patients(site) for site in sites])
        expected = self.start() + self.rounds * stride * self.step().astype(float)
        error = np.abs(np.load(self.folder / "model.npy") - expected).max()
        return {"seconds": float(np.median(seconds[1:] or seconds)), "error": float(error), **result}

    def _random(self, seed: int) -> Floats:
        values = np.random.default_rng(seed).random(sum(self.sizes), np.float32)
        values -= 0.5
        return values
