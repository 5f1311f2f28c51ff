import contextlib
import os
from argparse import Namespace

import django
from django.conf import settings

from workers.app import app
from workers.supervision import ChildFailed

# A study has its worker to itself. A federation task mostly waits on its child, for as long as a run lasts,
# and takes messages without limit because Celery stalls at a limit on a broker that it has to poll.
POOLS = {
    "inference": {"pool": "solo", "prefetch_multiplier": 1},
    "federation": {"pool": "threads", "concurrency": 64, "prefetch_multiplier": 0},
}


def run(options: Namespace) -> None:
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # they would load every page and endpoint
    settings.HOME.enter()
    django.setup()
    from workers import chores
    from workers.tasks.studies import engine

    if options.queue == "federation":
        chores.start()
    elif not options.lazy:
        with contextlib.suppress(ChildFailed):  # it is logged, and the first study will say the same
            engine.call("warm", {})
    quiet = {"without_mingle": True, "without_gossip": True, "without_heartbeat": True, "quiet": True}
    app.Worker(queues=[options.queue], loglevel="WARNING", **POOLS[options.queue], **quiet).start()
