import uuid
from datetime import timedelta

from django.db.models import F

from federation.checkins import CheckIn
from webapp.egress.actions import record_check_in, record_message
from webapp.egress.models import Departure

THERE = "https://coordinator.example.org"
RUN = uuid.UUID(int=1)


def listed(admin, **filters):
    return admin.get("/api/v1/egress/", filters).json()["results"]


def test_check_ins_are_added_up_by_the_hour(admin):
    check_in = CheckIn(standings=(), models=())
    for _ in range(3):
        record_check_in(THERE, check_in)
    Departure.objects.update(created=F("created") - timedelta(hours=1))
    record_check_in(THERE, check_in)
    newest, *earlier = listed(admin)
    size = len(check_in.model_dump_json())
    assert (newest["count"], newest["size"], newest["recipient"]) == (1, size, THERE)
    assert (sum(one["count"] for one in earlier), sum(one["size"] for one in earlier)) == (3, 3 * size)


def test_each_message_is_listed_once_under_its_run(admin):
    for run, message in ((RUN, 1), (RUN, 1), (RUN, 2), (uuid.UUID(int=2), 3)):
        record_message(THERE, run, uuid.UUID(int=message), size=1200 + message, what="<train.update>")
    assert [one["size"] for one in listed(admin, run=RUN)] == [1202, 1201]
    page = admin.get("/federation/egress/", {"run": RUN, "kind": "message"}).text
    assert ("1,202" in page, "1,203" in page, "<train.update>" in page) == (True, False, False)
