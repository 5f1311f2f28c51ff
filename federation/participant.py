"""One site's part in one run."""

from pathlib import Path

from federation.client_app import client_app
from federation.keys import SigningKey
from federation.plans import Plan
from federation.responder import Responder
from inference.examples import load_manifest
from inference.training.local import Progress


class Participant(Responder):
    def __init__(self, plan: Plan, key: Path, manifest: Path, folder: Path, progress: Progress) -> None:
        signing_key = SigningKey(key)
        app = client_app(plan, signing_key, load_manifest(manifest), progress, folder)
        super().__init__(app, plan.node_of(signing_key.public), folder)
