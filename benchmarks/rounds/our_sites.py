"""Sites with the product's link, courier, mod and record of what leaves, which answer without training."""

import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from uuid import UUID

import django
import numpy as np
from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from benchmarks.rounds.job import Job
from federation.checkins import CheckIn, Decision, Standing
from federation.courier import Courier
from federation.invitations import Coordinator
from federation.keys import SigningKey
from federation.link import Link, LinkError
from federation.plans import Plan
from federation.questions import Question, Topic
from federation.responder import Responder
from federation.secure_sum.contributions import contribution, weights_of
from federation.secure_sum.site import SecureSumMod
from federation.wire import body_of
from webapp.home import Home


def site_app(job: Job, plan: Plan, site: int, key: SigningKey) -> ClientApp:
    app, step = ClientApp(mods=[SecureSumMod(plan, key, job.patients(site))]), job.step()

    def answer(message: Message, context: Context) -> Message:
        question, weights = body_of(message.content, Question), weights_of(message)
        if question.topic is not Topic.UPDATE:
            return contribution(message, np.ones(question.answer_size(plan)))
        change = job.trained(site, weights, step)
        change -= weights
        return contribution(message, [], change, job.patients(site))

    for topic in Topic:
        getattr(app, topic.category)(topic.action)(answer)
    return app


def take_part(job: Job, site: int, port: int) -> None:
    from webapp.egress.actions import record_message

    plan, folder = Plan.model_validate_json((job.folder / "plan.json").read_bytes()), job.folder / f"site-{site}"
    home, key = Home(job.folder / "coordinator"), SigningKey(folder / "key")
    coordinator = Coordinator(
        url=f"https://127.0.0.1:{port}", key=home.signing_key().public, ca=(home / "authority.pem").read_text()
    )
    threading.Thread(target=check_in, args=[Link(coordinator, key), plan], daemon=True).start()
    responder = Responder(site_app(job, plan, site, key), plan.node_of(key.public), folder)
    courier = Courier(Link(coordinator, key), plan, responder.answer, partial(record_message, coordinator.url))
    while True:
        try:
            courier.carry()
        except LinkError:  # until the coordinator knows the site
            time.sleep(0.5)


def check_in(link: Link, plan: Plan) -> None:
    standing = Standing(run=UUID(plan.run), plan_hash=plan.hash, decision=Decision.ENROLLED, stage="")
    while True:
        with suppress(LinkError):
            link.check_in(CheckIn(standings=(standing,), models=()))
        time.sleep(max(2, len(plan.roster) / 2.5))  # as often as a site does, unless many share this machine


def fail(error: threading.ExceptHookArgs) -> None:
    threading.__excepthook__(error)
    os._exit(1)


if __name__ == "__main__":
    django.setup()
    threading.excepthook = fail
    for place in sys.argv[1:]:
        threading.Thread(target=take_part, args=[Job.published(), *map(int, place.split(":"))]).start()
