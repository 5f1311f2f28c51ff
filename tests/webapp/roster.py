"""A coordinator's sites, checking in without the signatures that `test_mailbox` covers."""

from django.utils import timezone

from federation.checkins import CheckIn, Standing
from webapp.mailbox import bulletins
from webapp.runs.models import Run
from webapp.sites.models import Site


class Roster:
    """Each site's name is one letter."""

    def __init__(self, client, names):
        self.client = client
        self.sites = {
            name: Site.objects.create(name=name, status="joined", key=f"{number:064}", last_seen=timezone.now())
            for number, name in enumerate(names)
        }

    def ids(self, names):
        return [self.sites[name].pk for name in names]

    def plan(self, **fields):
        response = self.client.post("/api/v1/runs/", {"task": "phantom", **fields}, format="json")
        self.path = f"/api/v1/runs/{response.json().get('id')}/"
        return response

    def start(self, names, **fields):
        """The run, as a worker would have it."""
        self.plan(sites=self.ids(names), **fields)
        for name in names:
            self.tell(name)
        return Run.claim(self.post("start/").json()["id"])

    def post(self, action, **fields):
        return self.client.post(f"{self.path}{action}", fields, format="json")

    def check_in(self, name, **fields):
        return bulletins.answer(self.sites[name], CheckIn(**{"standings": (), "models": ()} | fields))

    def tell(self, name, resting=False, **changes):
        """Check in with a standing in the last run planned, and return the news of it."""
        run = self.shown
        usual = {"run": run["id"], "plan_hash": run["plan_hash"], "decision": "enrolled", "stage": ""}
        return self.check_in(name, standings=[Standing(**usual | changes)], resting=resting).runs[-1]

    @property
    def shown(self):
        return self.client.get(self.path).json()

    @property
    def present(self):
        return "".join(part.site.name for part in Run.objects.get(pk=self.shown["id"]).present())
