"""The demo, the journeys of a clinician and an admin at its hospital, and a hospital that joins it."""

import contextlib
import csv
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from tests.end_to_end import journeys
from tests.end_to_end.installations import (
    PASSWORD,
    WARDROUND,
    Api,
    files_holding,
    follow,
    free_ports,
    phantom,
    sign_in,
    until,
)

MARKER = "zq7marker"


def ready(demo):
    demo.printed("Ready")
    return json.loads((demo.home / "demo.json").read_text())


@pytest.fixture(scope="module")
def phantoms(programs):
    """The demo with one hospital, once its run has finished."""
    demo = programs.start("phantoms", "demo", "--sites", 1, "--port", free_ports(3))
    listed = ready(demo)
    coordinator, site = Api(**listed["coordinator"]), Api(**listed["sites"][0])
    run = until(lambda: coordinator.read("runs/", status="finished")["results"])[0]
    return SimpleNamespace(demo=demo, listed=listed, coordinator=coordinator, site=site, run=run)


@pytest.fixture
def page(new_page):
    """Any error on its console fails the test."""
    page, errors = new_page(), []
    page.on("console", lambda line: line.type == "error" and errors.append((line.text, line.location)))
    yield page
    assert not errors


def signed_in(page, phantoms, user):
    return sign_in(page, phantoms.site.url, user, phantoms.listed["sites"][0]["passwords"][user])


def test_a_clinicians_day(phantoms, page, tmp_path):
    site, file = phantoms.site, tmp_path / "model.safetensors"
    file.write_bytes(site.get(f"models/{phantoms.run['model']}/export/").content)
    model = f"models/{site.do('models/import/', files={'file': journeys.edited(file).read_bytes()})['version']}/"
    assert site.when(model, "status", "accepted", "held_back")["served"]
    journeys.a_clinicians_day(signed_in(page, phantoms, "clinician"), tmp_path)
    site.do(f"{model}roll-back/")


def test_an_admin_looks_after_the_models(phantoms, page, tmp_path):
    site, fields = phantoms.site, {"name": "Held out", "task": "phantom", "confirm": "true"}
    dataset = site.do(
        "datasets/", data=fields, files={"files": ("a.zip", journeys.phantoms_to_test_on(range(800, 810)))}
    )
    site.result(site.upload("phantom", phantom(900, True)))
    assert site.when(f"datasets/{dataset['id']}/", "status", "ready", "refused", "failed")["status"] == "ready"
    journeys.an_admin_looks_after_the_models(signed_in(page, phantoms, "admin"), phantoms.run["model"], tmp_path)


def test_an_admins_first_day(phantoms, programs, page, tmp_path):
    hospital = programs.start("empty", "serve", "--role", "site", "--port", free_ports(), "--lazy")
    journeys.an_admins_first_day(page, hospital.printed(r"(http\S+secret=\w+)\n")[1], phantoms.coordinator, tmp_path)
    hospital.end()


@contextlib.contextmanager
def losing_the_first_upload(url):
    """The address of a proxy that passes every request on, and loses the answer to the first POST."""
    answers = []

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = httpx.request(
                self.command, url + self.path, content=body, headers=self.headers.items(), trust_env=False, timeout=60
            )
            answers.append(self.command)
            if self.command == "GET" or answers.count("POST") > 1:
                self.send_response(answer.status_code)
                self.send_header("Content-Type", answer.headers["Content-Type"])
                self.end_headers()
                self.wfile.write(answer.content)

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_upload_command_retries_without_making_a_study_twice(phantoms, tmp_path):
    def upload(url, token):
        command = [WARDROUND, "upload", url, tmp_path, "--task", "phantom"]
        return subprocess.run(command, capture_output=True, text=True, env={**os.environ, "WARDROUND_TOKEN": token})

    (tmp_path / "folder").mkdir()
    files = {"1.png": phantom(921, True), "2.png": phantom(1, True)[:200], "folder/3.png": phantom(922, False)}
    for name, content in {**files, "folder/notes.txt": b"Not a scan."}.items():
        (tmp_path / name).write_bytes(content)
    before = phantoms.site.read("studies/")["count"]
    with losing_the_first_upload(phantoms.site.url) as url:
        ended = upload(url, phantoms.site.token)
    assert (ended.returncode, "3/3" in ended.stderr) == (0, True), ended.stderr
    rows = list(csv.DictReader(ended.stdout.splitlines()))
    assert [Path(row["source"]).name for row in rows] == ["1.png", "2.png", "3.png"]
    assert [row["status"] for row in rows] == ["done", "refused", "done"]
    assert float(rows[0]["lesion"]) > float(rows[2]["lesion"])
    assert phantoms.site.read("studies/")["count"] == before + 3
    wrong = upload(phantoms.site.url, "wrong")
    assert (wrong.returncode, wrong.stderr) == (2, "wardround: The token is wrong or has been revoked.\n")


def test_the_demo_trains_on_phantoms_stops_on_ctrl_c_and_keeps_its_data(programs, phantoms):
    demo, before, site, run = phantoms.demo, phantoms.listed, phantoms.site, phantoms.run
    runs = [one["id"] for one in phantoms.coordinator.read("runs/")["results"]]
    assert before["sites"][0]["passwords"]["clinician"] in demo.log.read_text()
    assert site.read("membership/")["url"].startswith("https://")
    study = site.upload("phantom", phantom(901, True))
    assert site.result(study)["model"] == run["model"]
    demo.end()
    assert (demo.process.returncode, (demo.home / "demo.json").exists()) == (0, False)

    demo = programs.start("phantoms", "demo", "--sites", 1, "--port", free_ports(3))
    after = ready(demo)
    coordinator, site = Api(**after["coordinator"]), Api(**after["sites"][0])
    assert after["sites"][0]["passwords"] == before["sites"][0]["passwords"]
    assert [one["id"] for one in coordinator.read("runs/")["results"]] == runs
    assert site.result(study)["model"] == run["model"]
    assert site.read("membership/")["problem"] == ""
    demo.end()


def fewer_patients(data, folder):
    """The real sets, cut to what two hospitals need, so that the test is quick."""
    for name, studies, patients in (("nih-cxr", "images", 40), ("oasis1", "slices", 22)):
        header, *rows = (data / name / "labels.csv").read_text().splitlines()
        training = {row.split(",")[1]: row for row in rows if row.endswith(",train")}
        (folder / name).mkdir(parents=True)
        (folder / name / "labels.csv").write_text("\n".join([header, *list(training.values())[:patients]]))
        (folder / name / studies).symlink_to(data / name / studies)
    return folder


def marked_films(data, folder):
    """Films of patients that the demo does not use, with the marker in every name and id."""
    with (data / "nih-cxr" / "labels.csv").open() as table:
        rows = list({row["patient"]: row for row in csv.DictReader(table) if row["split"] == "test"}.values())[:20]
    (folder / MARKER).mkdir(parents=True)
    for number, row in enumerate(rows):
        shutil.copy(data / "nih-cxr" / row["file"], folder / MARKER / f"{MARKER}{number}.jpg")
    lines = [f"{MARKER}/{MARKER}{number}.jpg,{MARKER}{number},{row['label']}" for number, row in enumerate(rows)]
    (folder / "labels.csv").write_text("\n".join(["file,patient,label", *lines]))
    return folder


def analyse(page, task, path):
    follow(page, "Studies")
    page.get_by_label("Choose files").set_input_files(path)
    page.get_by_label("Task").select_option(task)
    page.get_by_role("button", name="Analyse").click()
    expect(page.locator("#result, [role=alert]:visible")).to_be_visible(timeout=240_000)


@pytest.mark.timeout(1200)
def test_a_hospital_joins_trains_and_gets_results_from_the_new_models(data, programs, new_page, tmp_path):
    port = free_ports(5)
    demo = programs.start(
        "real", "demo", "--sites", 2, "--data", fewer_patients(data, tmp_path / "data"), "--port", port
    )
    hospital = programs.start("newcomer", "serve", "--role", "site", "--port", port + 4, "--lazy")

    site = new_page()
    site.goto(hospital.printed(r"(http\S+secret=\w+)\n")[1])
    site.get_by_label("Username").fill("admin")
    site.get_by_label("Password").fill(PASSWORD)
    site.get_by_role("button", name="Create").click()
    site.wait_for_url("**/sign-in/")
    sign_in(site, site.url, "admin", PASSWORD)
    follow(site, "Datasets")
    site.get_by_label("Choose a folder").set_input_files(marked_films(data, tmp_path / "films"))
    site.get_by_label("Name").fill(MARKER)
    site.get_by_label("Task").select_option("chest-xray")
    site.get_by_role("button", name="Preview").click()
    site.get_by_role("button", name="Confirm and import").click(timeout=120_000)
    expect(site.get_by_role("heading", name=MARKER)).to_contain_text("Ready", timeout=240_000)

    running = ready(demo)
    console = sign_in(new_page(), running["coordinator"]["url"], *running["coordinator"]["passwords"].popitem())
    follow(console, "Sites")
    console.get_by_label("Hospital\N{RIGHT SINGLE QUOTATION MARK}s name").fill("Newcomer")
    console.get_by_role("button", name="Invite", exact=True).click()
    expect(console.get_by_label("Send this invitation")).to_be_visible()
    follow(site, "Federation")
    site.get_by_label("Invitation").fill(console.get_by_label("Send this invitation").input_value())
    site.get_by_role("button", name="Join").click()
    expect(console.get_by_role("row", name="Newcomer")).to_contain_text("Online")

    demo.printed("chest-xray: finished", 600)
    follow(console, "Runs")
    follow(console, "Plan a run")
    console.get_by_label("Task").select_option("chest-xray")
    console.get_by_label("Rounds", exact=True).fill("2")
    frames = []
    console.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(json.loads(frame))))
    console.get_by_role("button", name="Send the plan").click()
    expect(console.get_by_role("button", name="Start")).to_be_disabled()
    run = console.url.split("/")[-2]
    site.get_by_role("link", name="Chest findings").click()
    expect(site.get_by_text("What leaves a site")).to_be_visible()
    site.get_by_role("button", name="Approve and enroll").click()
    for other in (Api(**entry) for entry in running["sites"]):
        plan_hash = other.when(f"enrollments/{run}/", "status", "invited")["plan_hash"]
        dataset = other.read("datasets/", task="chest-xray")["results"][0]["id"]
        other.do(f"enrollments/{run}/enroll/", json={"plan_hash": plan_hash, "dataset": dataset})
    console.get_by_role("button", name="Start").click()
    expect(site.get_by_label("Local training")).to_be_visible()
    expect(console.get_by_role("heading", level=1)).to_contain_text("Finished", timeout=400_000)
    rounds = [frame["data"] for frame in frames if frame["kind"] == "round"]
    assert [(one["number"], sum(site["answered"] for site in one["sites"])) for one in rounds] == [(1, 3), (2, 3)]
    plotted = console.evaluate("Chart.getChart(document.querySelector('canvas')).data.datasets[0].data")
    assert [point["y"] for point in plotted] == [one["loss"] for one in rounds]
    expect(console.locator("#rounds tbody tr")).to_have_count(2)

    demo.printed("The demo's runs have ended", 600)
    coordinator = Api(**running["coordinator"])
    newest = {one["task"]: one["model"] for one in coordinator.read("runs/", status="finished")["results"][::-1]}
    assert newest["chest-xray"] == coordinator.read(f"runs/{run}/")["model"]
    for task, path, slices in (
        ("chest-xray", "dicom-xr/cr-pa-mono1-15bit-j2k.dcm", 1),
        ("alzheimer", "nifti/derived-sagittal-PIL-qform-only.nii.gz", 24),
    ):
        site.goto(f"http://127.0.0.1:{port + 4}/models/{newest[task]}/")
        if site.get_by_role("button", name="Accept it anyway").count():  # so few patients can make a worse model
            site.get_by_role("button", name="Accept it anyway").click()
        expect(site.get_by_role("heading", level=1)).to_contain_text("Served")
        analyse(site, task, data / "formats" / path)
        expect(site.locator("#result")).to_contain_text(newest[task])
        expect(site.locator("img.mask")).to_have_count(slices)
        expect(site.locator("img.mask:visible")).to_have_js_property("naturalWidth", 672)
    site.get_by_role("application").press("ArrowUp")
    expect(site.get_by_alt_text("Slice 14, as the model saw it")).to_be_visible()
    expect(site.locator(".side")).to_have_text(["A", "P", "R", "L"])
    assert not files_holding(MARKER, demo.home / "coordinator")
