"""A plan is all that a run may do. A site admin approves it by its hash. Needs neither torch nor Flower."""

import hashlib

from pydantic import BaseModel, ConfigDict, Field

MINIMUM_PATIENTS = 10  # a site with fewer takes no part


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Member(_Data):
    node: int = Field(ge=2)  # the site's Flower node id; Flower keeps 1 for the server
    name: str = Field(max_length=100)
    key: str = Field(pattern="^[0-9a-f]{64}$")  # its public signing key


class Plan(_Data):
    run: str  # the run's UUID, so that an approval holds for one run alone
    task: str
    rounds: int = Field(ge=1, le=200)  # the first solves the head, and the others fine-tune from there
    roster: tuple[Member, ...] = Field(min_length=1)

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def threshold(self) -> int:
        """How many sites must answer before a sum may be unmasked."""
        sites = len(self.roster)
        return min(sites, max(3, sites // 2 + 1))

    def what_leaves(self) -> list[str]:
        """What the coordinator learns from a site under this plan, in sentences for the admin who approves it."""
        return []
