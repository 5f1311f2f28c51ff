"""Real installations as separate processes, and a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.end_to_end.installations import Programs


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    programs = Programs(tmp_path_factory.mktemp("installations"))
    yield programs
    programs.end()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def new_page(browser):
    """Opens pages that share their cookies, as one person's tabs do. A script error in any fails the test."""
    context = browser.new_context(ignore_https_errors=True)
    errors = []
    context.on("weberror", lambda error: errors.append(str(error.error)))
    context.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    context.on("dialog", lambda dialog: dialog.accept())
    yield context.new_page
    context.close()
    assert not errors
