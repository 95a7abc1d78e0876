"""A real browser: Chromium, or with `LOCASCOPE_TEST_BROWSER=firefox` the system's Firefox."""

import os
import shutil
import time

import pytest
from playwright.sync_api import sync_playwright

IS_FIREFOX = os.environ.get("LOCASCOPE_TEST_BROWSER") == "firefox"


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(downloads):
    names = ("firefox-esr", "firefox") if IS_FIREFOX else ("chromium", "google-chrome")
    if not (path := shutil.which(names[0]) or shutil.which(names[1])):
        pytest.skip(f"{names[0]} is not installed")
    with sync_playwright() as playwright:
        if IS_FIREFOX:  # This channel drives a stock Firefox, by WebDriver BiDi.
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=path,
                downloads_path=downloads,
                firefox_user_prefs={"browser.download.alwaysOpenPanel": False},  # It takes keys.
            )
        else:
            yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Any error, alert or request fails the test."""
    contexts, troubles = [], []

    def opened(report, **options):
        if IS_FIREFOX and options.keys() & {"color_scheme", "java_script_enabled"}:
            pytest.skip("Playwright cannot set that in a stock Firefox")
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda trouble: troubles.append(trouble))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or troubles.append(r))
        page.goto(report.as_uri())
        if options.get("java_script_enabled", True):
            page.wait_for_selector("#review")
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not troubles


@pytest.fixture
def saved(downloads, tmp_path):
    """Click on Save, or press the `key`, and return the path of the table."""

    def save(page, key=None):
        press = (lambda: page.keyboard.press(key)) if key else (lambda: page.click("#save"))
        if not IS_FIREFOX:
            with page.expect_download() as download:
                press()
            download.value.save_as(path := tmp_path / download.value.suggested_filename)
            return path
        press()  # Playwright tells of no download there.
        for _ in range(300):
            found = list(downloads.iterdir())
            if len(found) == 1 and found[0].suffix == ".csv" and found[0].stat().st_size:
                return found[0].replace(tmp_path / found[0].name)
            time.sleep(0.05)
        pytest.fail("Nothing was saved.")

    return save
