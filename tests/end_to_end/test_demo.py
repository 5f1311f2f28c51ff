"""The demo, and a hospital that joins it from the browser."""

import csv
import json
import shutil

import pytest
from playwright.sync_api import expect

from tests.end_to_end.installations import PASSWORD, Api, files_holding, follow, free_ports, phantom, sign_in, until

MARKER = "zq7marker"


def ready(demo):
    demo.printed("Ready")
    return json.loads((demo.home / "demo.json").read_text())


def test_the_demo_trains_on_phantoms_stops_on_ctrl_c_and_keeps_its_data(programs):
    demo = programs.start("phantoms", "demo", "--sites", 1, "--port", free_ports(3))
    before = ready(demo)
    coordinator, site = Api(**before["coordinator"]), Api(**before["sites"][0])
    assert before["sites"][0]["passwords"]["clinician"] in demo.log.read_text()
    assert site.read("membership/")["url"].startswith("https://")
    run = until(lambda: coordinator.read("runs/", status="finished")["results"])[0]
    study = site.upload("phantom", phantom(901, True))
    assert site.result(study)["model"] == run["model"]
    demo.end()
    assert (demo.process.returncode, (demo.home / "demo.json").exists()) == (0, False)

    demo = programs.start("phantoms", "demo", "--sites", 1, "--port", free_ports(3))
    after = ready(demo)
    coordinator, site = Api(**after["coordinator"]), Api(**after["sites"][0])
    assert after["sites"][0]["passwords"] == before["sites"][0]["passwords"]
    assert [one["id"] for one in coordinator.read("runs/")["results"]] == [run["id"]]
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


def analyse(page, task, control, path):
    follow(page, "Studies")
    page.get_by_label(control).set_input_files(path)
    page.get_by_label("Task").select_option(task)
    page.get_by_role("button", name="Analyse").click()
    expect(page.locator("#result, .note.error:visible")).to_be_visible(timeout=240_000)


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
    for task, control, path, labels in (
        ("alzheimer", "Choose a folder", "dicom-mr/siemens-mprage-sag-j2k", 3),
        ("chest-xray", "Choose files", "dicom-xr/cr-pa-mono1-15bit-j2k.dcm", 14),
    ):
        analyse(site, task, control, data / "formats" / path)
        expect(site.locator("#result")).to_contain_text(newest[task])
        expect(site.locator("#result meter")).to_have_count(labels)
        expect(site.locator("img.mask:visible")).to_have_js_property("naturalWidth", 672)
    assert not files_holding(MARKER, demo.home / "coordinator")
