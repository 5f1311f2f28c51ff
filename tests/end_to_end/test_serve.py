"""A coordinator on TLS and one site, each a `wardround serve`, on generated phantoms."""

import json
import os
import signal
import socket
import subprocess
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from federation.invitations import Invitation
from tests.end_to_end.installations import (
    PASSWORD,
    WARDROUND,
    Api,
    files_holding,
    follow,
    free_ports,
    phantom,
    phantom_dataset,
    sign_in,
    until,
)
from tests.end_to_end.journeys import accessible

MARKER = "zq7marker"


@pytest.fixture(scope="module")
def pair(programs):
    port = free_ports(2)
    tls = ("--public-url", f"https://localhost:{port}")
    pair = SimpleNamespace(
        coordinator_program=programs.start("coordinator", "serve", "--role", "coordinator", "--port", port, *tls),
        site_program=programs.start("site", "serve", "--role", "site", "--port", port + 1),
        port=port + 1,
    )
    pair.coordinator, pair.site = Api.set_up(pair.coordinator_program), Api.set_up(pair.site_program)
    pair.invitation = pair.coordinator.do("sites/", json={"name": "General"})["invitation"]
    pair.site.do("membership/", json={"invitation": pair.invitation})
    files = {"files": (f"{MARKER}.zip", phantom_dataset(range(40), MARKER))}
    fields = {"name": MARKER, "task": "phantom", "confirm": "true"}
    pair.dataset = pair.site.do("datasets/", data=fields, files=files)["id"]
    assert pair.site.when(f"datasets/{pair.dataset}/", "status", "ready", "refused", "failed")["patients"] == 40
    return pair


def start_run(pair, rounds):
    run = pair.coordinator.do("runs/", json={"task": "phantom", "rounds": rounds, "overrides": {"patience": 0}})
    path, enrollment = f"runs/{run['id']}/", f"enrollments/{run['id']}/"
    plan_hash = pair.site.when(enrollment, "status", "invited")["plan_hash"]
    pair.site.do(f"{enrollment}enroll/", json={"plan_hash": plan_hash, "dataset": pair.dataset})
    until(lambda: pair.coordinator.post(f"{path}start/").is_success)
    return path, enrollment


@pytest.fixture(scope="module")
def trained(pair):
    """A run whose coordinator is killed in its second round."""
    run, _ = start_run(pair, 3)
    pair.coordinator.when(run, "round", 2)
    pair.coordinator_program.end(signal.SIGKILL)
    pair.coordinator_program.start()
    pair.coordinator_program.printed("is at")
    return pair.coordinator.when(run, "status", "finished", "failed")


def test_a_run_outlives_its_coordinator_and_its_model_is_served(pair, trained):
    assert trained["status"] == "finished"
    assert [one["number"] for one in pair.coordinator.read(f"runs/{trained['id']}/rounds/")["results"]] == [1, 2, 3]
    results = [pair.site.result(pair.site.upload("phantom", phantom(901, lesion))) for lesion in (True, False)]
    assert [result["model"] for result in results] == [trained["model"]] * 2
    assert results[0]["scores"]["lesion"] > results[1]["scores"]["lesion"]
    assert "Research use only" in results[0]["notice"]


def test_no_patient_id_or_file_name_reaches_the_coordinator(pair, trained):
    assert files_holding(MARKER, pair.site_program.home)
    assert not files_holding(MARKER, pair.coordinator_program.home)
    assert MARKER not in pair.coordinator_program.log.read_text()


def test_a_paused_site_stops_training_and_the_run_waits_and_says_why(pair, trained):
    run, enrollment = start_run(pair, 200)
    until(lambda: pair.site_program.family("children.client"))
    pair.site.do(f"{enrollment}pause/")
    until(lambda: not pair.site_program.family("children.client"))
    waiting = until(lambda: (found := pair.coordinator.read(run))["reason"] and found)
    assert (waiting["status"], waiting["sites"][0]["state"]) == ("running", "paused")
    pair.site.do(f"{enrollment}resume/")
    pair.coordinator.when(run, "round", waiting["round"] + 2)
    assert pair.site.result(pair.site.upload("phantom", phantom(902, True)))["status"] == "done"  # while it trains
    pair.coordinator.do(f"{run}stop/")
    pair.site.when(enrollment, "run_status", "stopped")
    until(lambda: not pair.site_program.family("children.client") + pair.coordinator_program.family("children.server"))
    assert [model["version"] for model in pair.site.read("models/")["results"]] == [trained["model"]]


def test_a_site_keeps_to_its_hours_and_threads_in_two_runs_at_once(pair, trained):
    def clients():
        return pair.site_program.family("children.client")

    hour = datetime.now(UTC).hour
    later = {"training_from": f"{(hour + 2) % 24}:00", "training_until": f"{(hour + 3) % 24}:00"}
    pair.site.put("policy/", json=later).raise_for_status()
    runs = [start_run(pair, 200) for _ in range(2)]
    for run, enrollment in runs:
        pair.site.when(enrollment, "stage", "Outside training hours")
        assert until(lambda run=run: pair.coordinator.read(run)["reason"]).endswith("Waiting for General.")
    assert (pair.coordinator.read(run)["sites"][0]["state"], clients()) == ("resting", [])

    pair.site.put("policy/", json={"threads": 1}).raise_for_status()
    until(lambda: all(pair.coordinator.read(run)["round"] > 1 for run, _ in runs), 480)
    cores = [os.sched_getaffinity(thread.id) for client in clients() for thread in client.threads()]
    assert (len(clients()), len(set().union(*cores))) == (2, 1)

    pair.site.put("policy/", json=later).raise_for_status()
    until(lambda: not clients())
    for run, enrollment in runs:
        pair.coordinator.do(f"{run}stop/")
        pair.site.when(enrollment, "run_status", "stopped")
    pair.site.put("policy/", json={}).raise_for_status()


def test_bad_files_are_refused_with_the_cause_and_the_models_stay_loaded(pair, trained):
    engines = pair.site_program.family("children.engine")
    for name, content, cause in (
        ("cut.png", phantom(1, True)[:300], "cut short"),
        ("notes.txt", b"no image", "no "),
        ("cut.zip", phantom_dataset([1], "x")[:500], "cut short"),
    ):
        result = pair.site.result(pair.site.upload("phantom", content, name))
        assert (result["status"], result["scores"]) == ("refused", {})
        assert cause in result["reason"].lower()
    assert pair.site_program.family("children.engine") == engines != []


def test_a_study_outlives_the_whole_site(pair, trained):
    for process in pair.site_program.family("children.engine"):
        process.suspend()
    study = pair.site.upload("phantom", phantom(903, True))
    pair.site.when(study, "status", "running")
    pair.site_program.end(signal.SIGKILL)
    pair.site_program.start()
    pair.site_program.printed("is at")
    assert pair.site.result(study)["status"] == "done"
    assert pair.site.read(f"{study}analyses/")["count"] == 1


def test_a_websocket_replays_in_order_to_its_roles_alone(pair, trained):
    def listen(path, token=pair.site.token, **options):
        headers = {"Authorization": f"Token {token}"} if token else {}
        return connect(f"ws://127.0.0.1:{pair.port}/ws/{path}", additional_headers=headers, proxy=None, **options)

    study = pair.site.upload("phantom", phantom(904, False))
    with listen(study) as events:
        seen = [json.loads(events.recv(60))]
        while seen[-1]["data"]["status"] != "done":
            seen.append(json.loads(events.recv(60)))
    assert [event["data"]["stage"] for event in seen if event["data"]["stage"]][-2:] == [
        "Segmenting with SAM",
        "Scoring",
    ]
    with listen(f"{study}?after={seen[1]['number']}") as events:
        assert [json.loads(events.recv(10)) for _ in seen[2:]] == seen[2:]
    for refused in ({"token": None}, {"token": "wrong"}, {"origin": "http://127.0.0.1:1"}):
        with pytest.raises(InvalidStatus):
            listen("studies/", **refused).recv(10)
    for path in ("runs/", "unheard-of/", "studies/?after=x", ""):
        with pytest.raises(InvalidStatus):
            listen(path).recv(10)
    issued = pair.site.do("tokens/", json={"name": "short-lived"})
    with listen("studies/?after=999999", issued["token"]) as events:
        pair.site.delete(f"tokens/{issued['id']}/")
        with pytest.raises(ConnectionClosed):
            events.recv(30)


@pytest.mark.parametrize(
    ("path", "signed_in", "status"),
    [("api/v1/studies/", True, 413), ("api/v1/studies/", False, 401), ("sign-in/", False, 413)],
)
def test_a_large_body_is_refused_before_it_is_sent(pair, path, signed_in, status):
    token = f"Authorization: Token {pair.site.token}\r\n" * signed_in
    with socket.create_connection(("127.0.0.1", pair.port), 30) as connection:
        connection.sendall(
            f"POST /{path} HTTP/1.1\r\nHost: localhost\r\n{token}Content-Length: {10**11}\r\n\r\nx".encode()
        )
        assert connection.recv(100).split()[1] == b"%d" % status


def test_a_body_of_unstated_length_is_cut_off_at_the_limit(pair):
    assert pair.site.post("tokens/", content=(b"x" * 2**16 for _ in range(17))).status_code == 413


def test_a_site_trusts_only_the_certificate_and_key_of_its_invitation(pair):
    invitation = Invitation.parse(pair.invitation)
    moved = invitation.coordinator.model_copy(update={"ca": None})
    response = pair.site.post("membership/", json={"invitation": Invitation(coordinator=moved, secret="s").text()})
    assert "CERTIFICATE_VERIFY_FAILED" in response.json()["detail"]
    impostor = invitation.coordinator.model_copy(update={"url": pair.site.url})
    response = pair.site.post("membership/", json={"invitation": Invitation(coordinator=impostor, secret="s").text()})
    assert "not signed by the coordinator" in response.json()["detail"]
    assert pair.site.read("membership/")["url"] == pair.coordinator.url
    with pytest.raises(httpx.TransportError):
        httpx.get(pair.coordinator.url.replace("https", "http"), trust_env=False)


def test_nothing_listens_beyond_loopback_and_the_web_process_has_no_torch(pair, trained):
    for program in (pair.site_program, pair.coordinator_program):
        sockets = [one for process in program.family() for one in process.net_connections() if one.status == "LISTEN"]
        assert [one.laddr.ip for one in sockets] == ["127.0.0.1"]
        assert not [part for part in program.process.memory_maps() if "libtorch" in part.path]


def test_a_home_or_port_in_use_is_one_clear_line(pair, tmp_path):
    for home, cause in ((pair.site_program.home, "already running"), (tmp_path, "Try another --port")):
        command = [WARDROUND, "serve", "--role", "site", "--home", home, "--port", str(pair.port)]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1)
        assert cause in ended.stderr


def test_a_clinician_in_the_browser(pair, trained, new_page, tmp_path):
    page = sign_in(new_page(), pair.site.url, "admin", PASSWORD)
    follow(page, "Users")
    page.get_by_label("Username").fill("reader")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Add user").click()
    expect(page.get_by_role("row", name="reader Clinician")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()

    sign_in(page, pair.site.url, "reader", PASSWORD)
    assert [page.evaluate(OPENS, topic) for topic in ("studies", "datasets")] == [True, False]
    page.get_by_label("Task").select_option("phantom")
    page.get_by_role("button", name="Analyse").click()
    expect(page.get_by_role("alert")).to_contain_text("at least one file")
    with page.expect_download() as download:
        page.get_by_role("link", name="with a lesion").click()
    download.value.save_as(tmp_path / "phantom.png")
    page.get_by_label("Choose files").set_input_files(tmp_path / "phantom.png")
    page.get_by_role("button", name="Analyse").click()
    for text in ("Research use only", "synthetic", trained["model"]):
        expect(page.locator("#result")).to_contain_text(text)
    mask = page.get_by_alt_text("SAM mask")
    expect(mask).to_have_js_property("naturalWidth", 672)
    page.get_by_label("SAM mask").uncheck()
    expect(mask).to_be_hidden()

    page.get_by_label("Task").select_option("chest-xray")
    page.get_by_role("button", name="Analyse again").click()
    expect(page.get_by_role("alert")).to_contain_text("No result")
    expect(page.locator("meter")).to_have_count(0)

    page.goto(f"{pair.site.url}/api/v1/docs/")
    expect(page.get_by_text("/api/v1/studies/{id}/", exact=True).first).to_be_visible()


OPENS = """topic => new Promise(resolve => {
    const socket = new WebSocket(`ws://${location.host}/ws/${topic}/`);
    socket.onopen = () => resolve(true);
    socket.onerror = () => resolve(false);
})"""


PLOTTED = "Chart.getChart(document.querySelector('canvas')).data.datasets[0].data.map(point => point.x)"


def test_a_coordinator_and_an_admin_take_a_run_from_plan_to_results(pair, trained, new_page):
    console = sign_in(new_page(), pair.coordinator.url, "admin", PASSWORD)
    site = sign_in(new_page(), pair.site.url, "admin", PASSWORD)
    errors = []
    for page in (console, site):
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))

    follow(site, "Federation")
    site.get_by_label("Tell the coordinator how many").check()
    with site.expect_event("load"):
        site.get_by_role("button", name="Save limits").click()
    site.get_by_role("button", name="Test the connection").click()
    expect(site.locator("#connection")).to_contain_text("authorized Passed")
    accessible(site)

    follow(console, "Plan a run")
    console.get_by_label("Task").select_option("phantom")
    expect(console.locator("#forecast").get_by_role("row", name="No lesion")).to_contain_text("20 to 29")
    console.get_by_label("Rounds", exact=True).fill("200")
    console.get_by_text("The recipe\N{RIGHT SINGLE QUOTATION MARK}s settings").click()
    console.get_by_label("Batch size").fill("24")
    console.get_by_label("Stop after rounds without gain").fill("0")
    accessible(console)
    console.get_by_role("button", name="Send the plan").click()
    site.get_by_role("row", name="Waiting for your decision").get_by_role("link").click()
    for words in ("batch is 24", trained["model"], "40 patients, under 2 min", "What leaves a site"):
        expect(site.locator("#live")).to_contain_text(words)
    accessible(site)

    def steer(*steps):
        for page, button, state in steps:
            page.get_by_role("button", name=button).click()
            expect(console.locator("#sites")).to_contain_text(state)
            expect(site.locator("#standing h2")).to_contain_text(state)

    steer((site, "Decline", "Declined"), (site, "Approve and enroll", "Enrolled"), (console, "Start", "Enrolled"))
    until(lambda: len(console.evaluate(PLOTTED)) > 1)
    console.reload()
    reloaded = len(console.evaluate(PLOTTED))
    until(lambda: len(console.evaluate(PLOTTED)) > reloaded)
    steer((site, "Pause", "Paused"))
    expect(console.get_by_role("status")).to_contain_text("Waiting for General")
    finished = pair.coordinator.read(f"runs/{console.url.split('/')[-2]}/rounds/")["count"]
    assert console.evaluate(PLOTTED) == list(range(1, finished + 1))
    expect(console.locator("#timeline rect.trainupdate").first).to_be_attached()
    accessible(console)
    steer((site, "Resume", "Enrolled"), (site, "Withdraw", "Withdrawn"), (console, "Stop", "Withdrawn"))
    expect(site.get_by_role("heading", level=1)).to_contain_text("Stopped")
    follow(site, "What has left this site in this run")
    expect(site.get_by_role("cell", name="train.update: its hidden answer").first).to_be_visible()
    accessible(site)

    stopped = console.url.split("/")[-2]
    console.goto(f"{pair.coordinator.url}/runs/{trained['id']}/")
    expect(console.get_by_role("img", name="ROC curve of Lesion")).to_be_visible()
    accessible(console)
    follow(console, "Runs")
    for run in (stopped, trained["id"]):
        console.get_by_label(f"Compare run {run[:8]}").check()
    console.get_by_role("button", name="Compare the ticked runs").click()
    expect(console.get_by_role("row", name="batch 16 24")).to_be_visible()
    accessible(console)
    assert not errors


def test_a_folder_can_be_dropped_on_the_page(pair, trained, new_page, tmp_path):
    (tmp_path / "study" / "inner").mkdir(parents=True)
    (tmp_path / "study" / "inner" / "phantom.png").write_bytes(phantom(906, True))
    for number in range(120):  # more than the browser lists at a time
        (tmp_path / "study" / f"._{number}").touch()
    page = sign_in(new_page(), pair.site.url, "admin", PASSWORD)
    dragged = {"items": [], "files": [str(tmp_path / "study")], "dragOperationsMask": 1}
    protocol = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        protocol.send("Input.dispatchDragEvent", {"type": step, "x": 400, "y": 180, "data": dragged})
    expect(page.get_by_text("121 files")).to_be_visible()
    page.get_by_label("Task").select_option("phantom")
    page.get_by_role("button", name="Analyse").click()
    expect(page.locator("#result")).to_contain_text(trained["model"])


def test_a_revoked_site_is_told_so_and_can_be_invited_back(pair, trained):
    site = pair.coordinator.read("sites/")["results"][0]["id"]
    pair.coordinator.do(f"sites/{site}/revoke/")
    assert "revoked" in until(lambda: pair.site.read("membership/")["problem"])
    assert pair.site.post("membership/", json={"invitation": pair.invitation}).status_code == 400
    pair.site.do("membership/", json={"invitation": pair.coordinator.do(f"sites/{site}/invite/")["invitation"]})
    assert pair.coordinator.read(f"sites/{site}/")["status"] == "joined"


def test_a_site_that_leaves_tells_the_coordinator_and_keeps_its_model(pair, trained):
    run, _ = start_run(pair, 200)
    assert pair.site.delete("membership/").status_code == 204
    waiting = until(lambda: "plan another" in (found := pair.coordinator.read(run))["reason"] and found)
    assert waiting["sites"][0]["state"] == "withdrawn"
    assert pair.site.result(pair.site.upload("phantom", phantom(905, True)))["model"] == trained["model"]
