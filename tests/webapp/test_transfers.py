"""Messages and models between the real link and the real mailbox."""

from contextlib import suppress
from uuid import uuid4

import httpx
import numpy as np
import pytest
from django.conf import settings
from django.utils import timezone

from federation.courier import Courier
from federation.invitations import Coordinator
from federation.keys import SigningKey
from federation.link import Link, LinkError
from federation.mailbox import Letter
from federation.parcels import PIECE_BYTES
from federation.refusals import Refusal, RefusalError
from federation.secure_sum.steps import largest_request
from federation.wire import decode
from inference.files import write_atomically
from tests.webapp.roster import Roster
from tests.webapp.wire import CHUNK, Wire
from webapp.mailbox.messages import RunMailbox, waiting_message
from webapp.mailbox.models import Nonce
from webapp.membership import actions as membership
from webapp.membership.models import Membership
from webapp.runs.models import Run
from webapp.sites.actions import revoke
from webapp.sites.models import QUIET, Site

SIZE = 3 * PIECE_BYTES + 17


def random_bytes(size=SIZE, seed=0):
    return np.random.default_rng(seed).integers(0, 256, size, np.uint8)


class Rig:
    def __init__(self, client, folder):
        roster, self.wire, self.links = Roster(client, "AB"), Wire(), {}
        for name, site in roster.sites.items():
            key = SigningKey.create(folder / name)
            site.key = key.public
            site.save()
            self.links[name] = self.link_for(key)
        self.run, self.link, self.site = roster.start("AB"), self.links["A"], roster.sites["A"]
        self.mailbox = RunMailbox(self.run)

    def link_for(self, key):
        link = Link(Coordinator(url="http://127.0.0.1", key=settings.HOME.signing_key().public), key)
        link._client = httpx.Client(base_url=link._client.base_url, transport=self.wire)
        return link

    def post(self, values=None, reply_bytes=SIZE):
        values = random_bytes(0) if values is None else values
        return self.mailbox.post(self.site.node, Letter(b"question", values, reply_bytes))

    def fetch(self):
        return self.link.open(self.run.id, self.link.next_message(self.run.id))


@pytest.fixture
def rig(coordinator, tmp_path, monkeypatch):
    monkeypatch.setattr("webapp.mailbox.messages.COLLECT_SECONDS", 0.01)
    return Rig(coordinator, tmp_path)


def persist(call, tries=10):
    for _ in range(tries):
        with suppress(LinkError):
            return call()
    pytest.fail("The transfer never ended.")


def cut(body):
    return body[: PIECE_BYTES + 5000]


def flip(body):
    return body[:-1] + bytes([body[-1] ^ 1])


def test_a_message_is_handed_out_until_its_own_site_answers(rig):
    message = rig.post()
    assert [rig.fetch().envelope for _ in range(2)] == [b"question"] * 2
    rig.links["B"].reply(rig.run.id, message, Letter(b"from another site"))
    assert rig.mailbox.collect([message]) == {}
    for reply in (b"answer", b"a second answer"):
        rig.link.reply(rig.run.id, message, Letter(reply))
    assert rig.mailbox.collect([message])[message].envelope == b"answer"


def test_a_download_goes_on_from_where_it_was_cut(rig):
    rig.post(random_bytes())
    rig.wire.tamper = cut
    np.testing.assert_array_equal(persist(rig.fetch).values, random_bytes())
    assert SIZE < rig.wire.moved <= SIZE + 10_000


def test_an_upload_goes_on_from_where_it_was_cut(rig):
    message = rig.post()
    rig.wire.tamper = cut
    persist(lambda: rig.link.reply(rig.run.id, message, Letter(b"answer", random_bytes())))
    np.testing.assert_array_equal(rig.mailbox.collect([message])[message].values, random_bytes())
    assert SIZE < rig.wire.moved <= SIZE + 10_000


def test_a_model_goes_on_from_where_it_was_cut(rig):
    write_atomically(rig.run.model_file, random_bytes().tobytes())
    Run.objects.update(trained=timezone.now())
    rig.wire.tamper = cut
    assert persist(lambda: rig.link.model(rig.run.id)) == random_bytes().tobytes()
    assert SIZE < rig.wire.moved <= SIZE + 10_000


def test_a_site_stays_online_while_it_fetches_a_model(rig, monkeypatch):
    write_atomically(rig.run.model_file, random_bytes(CHUNK * 2).tobytes())
    Run.objects.update(trained=timezone.now(), status="delivering")
    online = []

    def slow(body):
        Site.objects.filter(pk=rig.site.pk).update(last_seen=timezone.now() - QUIET)
        return body

    rig.wire.tamper = slow
    monkeypatch.setattr(membership, "FETCHING_SECONDS", 0)
    monkeypatch.setattr(membership, "install", lambda *_: online.append(Site.objects.get(pk=rig.site.pk).online))
    membership.check_in(Membership(url="http://127.0.0.1"), rig.link, {})
    assert online == [True]


def test_values_that_were_changed_on_the_way_are_not_used(rig):
    message = rig.post(random_bytes())
    rig.wire.tamper = flip
    with pytest.raises(LinkError, match="changed on its way"):
        rig.fetch()
    with pytest.raises(LinkError, match="changed on its way"):
        rig.link.reply(rig.run.id, message, Letter(b"answer", random_bytes(2 * PIECE_BYTES)))
    assert rig.mailbox.collect([message]) == {}


def test_a_site_fetches_only_the_pieces_that_it_lacks(rig):
    first = random_bytes(2 * PIECE_BYTES)
    second = np.concatenate([first, random_bytes(PIECE_BYTES, seed=1)])
    for values in (first, second, first):
        rig.post(values)
        np.testing.assert_array_equal(rig.fetch().values, values)
    assert rig.wire.moved == 3 * PIECE_BYTES == rig.site.participations.get().bytes_received


def test_all_sites_are_served_from_one_copy_which_the_next_replaces(rig):
    for seed in range(2):
        for site in Site.objects.all():
            rig.mailbox.post(site.node, Letter(b"question", random_bytes(seed=seed)))
    assert SIZE < sum(file.stat().st_size for file in (rig.run.folder / "mail").iterdir()) < SIZE + 10_000


def test_a_reply_larger_than_the_question_needs_is_not_taken_in(rig):
    message = rig.post(reply_bytes=SIZE - 1)
    rig.link.reply(rig.run.id, message, Letter(b"", random_bytes()))
    assert rig.wire.moved == 0
    with pytest.raises(RefusalError):
        decode(rig.mailbox.collect([message])[message])


def test_an_upload_cannot_outgrow_its_parcel(rig):
    message = rig.post()
    rig.wire.tamper = lambda body: body * 2
    rig.link.reply(rig.run.id, message, Letter(b"answer", random_bytes(PIECE_BYTES)))
    assert len(rig.mailbox.collect([message])[message].values) == PIECE_BYTES


def test_a_site_refuses_more_values_than_its_plan_needs_and_records_that_first(rig):
    plan, recorded = rig.run.parsed_plan, []
    message = rig.post(np.zeros(largest_request(plan) + 1, np.uint8))

    def record(run, message, size, what):
        recorded.append((what, rig.mailbox.collect([str(message)])))

    Courier(rig.link, plan, pytest.fail, record).carry()
    assert recorded == [(f"Refusal: {Refusal.OUTSIDE_PLAN}", {})]
    assert decode(rig.mailbox.collect([message])[message]).error.reason == Refusal.OUTSIDE_PLAN
    assert rig.wire.moved == 0


def test_no_request_of_a_transfer_can_be_replayed(rig):
    message = rig.post(random_bytes(20_000))
    rig.fetch()
    rig.link.reply(rig.run.id, message, Letter(b"answer", random_bytes(20_000)))
    answers = [rig.wire.handle_request(request) for request in list(rig.wire.requests)]
    assert [(answer.status_code, b"sent before" in answer.read()) for answer in answers] == [(403, True)] * 5


def test_values_go_to_the_site_that_was_asked_and_not_once_it_is_revoked(rig):
    rig.post(random_bytes())
    parcel = rig.link.next_message(rig.run.id)
    revoke(rig.site)
    for link in rig.links.values():
        with pytest.raises(LinkError, match="HTTP 403"):
            link.open(rig.run.id, parcel)
    with pytest.raises(LinkError, match="revoked"):
        rig.link.reply(rig.run.id, parcel.message, Letter(b"answer"))


def test_a_stranger_leaves_nothing_behind(rig, tmp_path):
    stranger = rig.link_for(SigningKey.create(tmp_path / "stranger"))
    for call in (lambda: stranger.join("a guess"), lambda: stranger.model(uuid4())):
        with pytest.raises(LinkError, match="Ask"):
            call()
    assert not Nonce.objects.exists()


def test_a_site_that_is_revoked_while_it_waits_is_handed_nothing(rig):
    rig.post()
    assert waiting_message(rig.site, rig.run.id)
    Site.objects.update(status="revoked")
    assert waiting_message(rig.site, rig.run.id) is None


def test_a_parcel_is_small(rig):
    with pytest.raises(LinkError, match="HTTP 413"):
        rig.link.reply(rig.run.id, rig.post(), Letter(bytes(2**20)))
