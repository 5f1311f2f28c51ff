"""What a clinician and a site's admin do in a browser, from start to end, on phantoms."""

import csv
import io
import re
import zipfile

from axe_playwright_python.sync_playwright import Axe
from PIL import Image, ImageStat
from playwright.sync_api import expect
from pypdf import PdfReader

from inference.evaluation.calibration import Calibration
from inference.models.cards import read_model, save_model
from inference.models.layout import Layout
from inference.tasks import TASKS
from tests.end_to_end.installations import PASSWORD, follow, phantom, phantom_dataset, sign_in

SLOW = 240_000  # milliseconds, for what a worker has to do


def accessible(page):
    """No serious axe finding, and at a tablet's width nothing wider than the page."""
    page.wait_for_load_state()
    found = Axe().run(page).response["violations"]
    serious = [one for one in found if one["impact"] in ("serious", "critical")]
    assert not [(one["id"], [node["html"] for node in one["nodes"]]) for one in serious], page.url
    desktop = page.viewport_size
    page.set_viewport_size({"width": 768, "height": 1024})
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size(desktop)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_link(page, name):
    with page.expect_event("load"):
        page.get_by_role("link", name=name).first.click()


def download(page, link, folder):
    with page.expect_download() as started:
        page.get_by_role("link", name=link).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def edited(path, *, turned_around=False):
    """The model in that file, with a heat map and no inconclusive zone, whichever patients it happened to train on."""
    card, weights = read_model(path)
    task, weights = TASKS[card.task], weights.copy()
    for name in ("head.weight", "head.bias", "probe.out") if turned_around else ():
        Layout(task, card.recipe).named(weights)[name][:] *= -1
    save_model(path, card.model_copy(update={"base": card.version, "calibration": Calibration.identity(task)}), weights)
    return path


def phantoms_to_test_on(seeds):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        rows = [f"{seed}.png,tested-{seed},{'lesion' if seed % 2 else 'no_lesion'},test" for seed in seeds]
        archive.writestr("labels.csv", "\n".join(["file,patient,label,split", *rows]))
        for seed in seeds:
            archive.writestr(f"{seed}.png", phantom(seed, bool(seed % 2)))
    return packed.getvalue()


def send_many(page, folder):
    files = {
        "a-clear.png": phantom(911, False),
        "b-lesion.png": phantom(913, True),
        "c-cut.png": phantom(1, True)[:300],
    }
    for name, content in {**files, "d-copy.png": files["b-lesion.png"]}.items():
        (folder / name).write_bytes(content)
    page.get_by_label("Choose files").set_input_files(sorted(folder.glob("*.png")))
    expect(page.get_by_label("Patient id")).to_be_disabled()
    page.get_by_label("Task").select_option("phantom")
    press(page, "Analyse 4 studies")
    expect(page.locator("#sending")).to_contain_text("4 of 4 sent")
    expect(page.locator("#sending").get_by_role("row", name="d-copy.png")).to_contain_text("Already here")
    worklist = page.locator("#live")
    for name, outcome in (("a-clear", "No finding"), ("b-lesion", "Finding"), ("c-cut", "Refused")):
        expect(worklist.get_by_role("row", name=name)).to_contain_text(outcome, timeout=SLOW)
    expect(worklist.locator("img").first).to_have_js_property("naturalWidth", 224)
    accessible(page)

    page.get_by_label("Search").fill("CLEAR")
    expect(worklist.locator("tbody tr")).to_have_text([re.compile("a-clear")])
    page.get_by_label("Search").fill("-")
    page.get_by_label("Order").select_option("urgent")
    expect(worklist.locator("tbody tr")).to_have_text([re.compile(name) for name in ("b-les", "c-cut", "a-clear")])


def send_one(page, path, patient):
    follow(page, "Studies")
    page.get_by_label("Choose files").set_input_files(path)
    page.get_by_label("Task").select_option("phantom")
    page.get_by_label("Patient id").fill(patient)
    press(page, "Analyse")
    expect(page.locator("#result")).to_be_visible(timeout=SLOW)


def look_at_the_images(page):
    frame, stack = page.get_by_role("application"), page.locator(".stack")
    for key, layer in (("m", "SAM mask of"), ("h", "Heat map of")):
        expect(page.get_by_alt_text(layer)).to_be_visible()
        frame.press(key)
        expect(page.get_by_alt_text(layer)).to_be_hidden()
    page.wait_for_function("() => document.querySelector('img.image').complete")
    before = brightness(frame)
    for _ in range(8):
        frame.press("ArrowLeft")
    assert brightness(frame) > before + 20
    frame.press("+")
    expect(stack).to_have_attribute("style", re.compile(r"scale\(1\.\d"))


def brightness(element):
    return ImageStat.Stat(Image.open(io.BytesIO(element.screenshot())).convert("L")).mean[0]


def a_clinicians_day(page, folder):
    """`page` is signed in at a site that serves a model for phantoms."""
    send_many(page, folder)
    send_one(page, folder / "a-clear.png", "P-7")
    send_one(page, folder / "b-lesion.png", "P-7")
    expect(page.locator("#of-patient")).to_contain_text("No finding")
    for text in ("Lesion Present", "At this hospital", "Research use only"):
        expect(page.locator("#result")).to_contain_text(text)
    accessible(page)
    look_at_the_images(page)

    press(page, "Agree")
    expect(page.locator("#review")).to_contain_text("Agreed")
    expect(page.locator(".stack")).to_have_attribute("style", re.compile(r"scale\(1\.\d"))  # the view has stayed
    press(page, "Undo")
    press(page, "No lesion")
    expect(page.locator("#review")).to_contain_text("Corrected")
    assert "P-7" in PdfReader(download(page, "PDF report", folder)).pages[0].extract_text()

    press(page, "Analyse again")
    expect(page.locator("#analyses")).to_contain_text("Finding")
    expect(page.locator("#result")).to_be_visible(timeout=SLOW)
    study = page.url
    open_link(page, "Its card")
    accessible(page)
    expect(page.get_by_role("button", name="Pin")).to_have_count(0)

    follow(page, "Studies")
    with download(page, "Export as CSV", folder).open(encoding="utf-8-sig") as file:
        assert [row["label"] for row in csv.DictReader(file) if row["patient_id"] == "P-7"] == ["no_lesion", ""]
    page.goto(study)
    press(page, "Delete")
    expect(page.get_by_role("row", name="P-7")).to_have_text([re.compile("No finding")])


def an_admins_first_day(page, link, coordinator, folder):
    """From the link that an empty installation prints, to a site that is enrolled in a run."""

    def go_on(step):
        follow(page, "Studies")
        open_link(page, "Open the guide")
        open_link(page, step)
        accessible(page)

    page.goto(link)
    accessible(page)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Create")
    page.wait_for_url("**/sign-in/")
    accessible(page)
    sign_in(page, page.url, "admin", PASSWORD)
    open_link(page, "Open the guide")
    accessible(page)

    go_on("Add a clinician")
    page.get_by_label("Username").fill("reader")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Add user")
    open_link(page, "reader")
    accessible(page)
    page.get_by_label("Email").fill("reader@example.org")
    press(page, "Save")
    expect(page.get_by_role("row", name="reader Clinician reader@example.org")).to_be_visible()
    open_link(page, "Create your own")
    page.get_by_label("What it is for").fill("A script")
    press(page, "Create a token")
    expect(page.get_by_role("row", name="A script")).to_be_visible()
    expect(page.get_by_label("Copy the token")).to_have_value(re.compile(r"\w{64}"))
    accessible(page)
    press(page, "Revoke")
    expect(page.get_by_text("No tokens.")).to_be_visible()

    go_on("Import a dataset")
    (folder / "phantoms.zip").write_bytes(phantom_dataset(range(14), "own"))
    page.get_by_label("Choose files").set_input_files(folder / "phantoms.zip")
    page.get_by_label("Name").fill("Ours")
    page.get_by_label("Task").select_option("phantom")
    press(page, "Preview")
    page.get_by_role("button", name="Confirm and import").click(timeout=SLOW)
    expect(page.get_by_role("heading", name="Ours")).to_contain_text("Ready", timeout=SLOW)
    accessible(page)

    go_on("Join a federation")
    invited = coordinator.do("sites/", json={"name": "Newcomer"})
    page.get_by_label("Invitation").fill(invited["invitation"])
    press(page, "Join")
    expect(page.get_by_text("Joined as")).to_be_visible()
    run = coordinator.do("runs/", json={"task": "phantom", "sites": [invited["id"]]})
    open_link(page, "Read the plan")
    accessible(page)
    press(page, "Approve and enroll")
    expect(page.locator("#standing h2")).to_contain_text("Enrolled")
    follow(page, "Studies")
    expect(page.locator("#guide, .banner")).to_have_count(0)
    coordinator.do(f"runs/{run['id']}/stop/")


def an_admin_looks_after_the_models(page, served, folder):
    """`page` is signed in at a site that serves this version, and has held-out phantoms."""
    heading = page.get_by_role("heading", level=1)
    follow(page, "Models")
    accessible(page)
    open_link(page, served)
    exported = download(page, "Export", folder)
    follow(page, "Models")
    page.get_by_label("A file that Wardround exported").set_input_files(edited(exported, turned_around=True))
    press(page, "Import")
    expect(page.locator("#decision")).to_contain_text(f"{served}: worse beyond noise", timeout=SLOW)
    expect(heading).to_contain_text("Held back")

    follow(page, "Monitor")
    expect(page.locator("#recent")).to_contain_text("Clinicians agreed")
    accessible(page)
    open_link(page, "Decide")
    accessible(page)
    open_link(page, f"Federation {served}")
    expect(page.locator("#here")).to_contain_text("AUROC")
    accessible(page)
    page.go_back()
    for button, standing in (("Accept it anyway", "Served"), ("Pin", "Pinned"), ("Roll back", "Rolled back")):
        press(page, button)
        expect(heading).to_contain_text(standing)
    follow(page, "Models")
    expect(page.locator("#served")).to_contain_text(served)
    expect(page.locator(".banner")).to_have_count(0)
