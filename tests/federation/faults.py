"""Sites that answer through a hook, so that a test can watch, alter or interrupt any step of a sum."""

from dataclasses import dataclass, field

from federation.roll_call import Patience
from federation.secure_sum.steps import Request
from federation.simulation import History, LocalMailbox
from federation.wire import body_of, decode

STEPS = ("advertise", "deal", "contribute", "confirm", "reveal")
HASTY = Patience(poll=0.001, latecomers=0, first_retry=0.001)


class Stopped(Exception):
    """Stands for the coordinator's process ending."""


class FaultyMailbox(LocalMailbox):
    """`hook(node, request, step)` runs before a site sees a request. If it returns True, the site drops out."""

    def __init__(self, sites, hook=lambda node, request, step: None):
        super().__init__(sites)
        self.hook = hook
        self.everyone = dict(sites)

    def post(self, node, message):
        request = decode(message)
        if self.hook(node, request, body_of(request.content, Request).step):
            self.sites.pop(node, None)
        return super().post(node, message)

    def bring_back(self):
        self.sites = dict(self.everyone)


@dataclass
class Watcher(History):
    """Lets the coordinator wait, up to a point."""

    reasons: list = field(default_factory=list)
    started: list = field(default_factory=list)
    most_waits: int = 5

    def round_started(self, number, kind):
        self.started.append(number)

    def waiting(self, reason):
        self.reasons.append(reason)
        if len(self.reasons) >= self.most_waits:
            raise Stopped
