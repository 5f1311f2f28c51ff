"""How a run's model and the site's siloed one did on the site's own test patients. It stays at the site."""

from pathlib import Path

from pydantic import BaseModel

from inference.evaluation.figures import Evaluation
from inference.files import write_atomically

_FILE = "own-results.json"


class OwnResults(BaseModel):
    federated: Evaluation | None  # None without test patients
    siloed: Evaluation | None  # None too if the site trained no model of its own

    def save(self, folder: Path) -> None:
        write_atomically(folder / _FILE, self.model_dump_json().encode())

    @classmethod
    def find(cls, folder: Path) -> "OwnResults | None":
        """In the site's folder for a run, from the moment that it has answered the run's last question."""
        return cls.model_validate_json((folder / _FILE).read_bytes()) if (folder / _FILE).exists() else None
