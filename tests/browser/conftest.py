"""The pages in headless Chromium, served over a real socket."""

import shutil
from threading import Thread

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from app.jobs.supervisor import address_of, listen
from tests.app.pages import token_of

expect.set_options(timeout=30_000)


# Not for the session: Playwright keeps an event loop running in this thread for as long as it lasts.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "install Chromium; scripts/system-packages.sh test names the package"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def address(api):
    server = uvicorn.Server(uvicorn.Config(api.app, log_config=None, ws="none"))
    with listen("127.0.0.1", 0) as listener:
        serving = Thread(target=server.run, args=([listener],))
        serving.start()
        yield address_of(listener)
        server.should_exit = True
        serving.join()


@pytest.fixture
def page(browser, api, address):
    """Signed in by a link. A console error or a request to another host fails the test."""
    faults = []
    with browser.new_context(base_url=address) as context:
        context.on("console", lambda said: said.type in ("error", "warning") and faults.append(said.text))
        context.on("weberror", lambda error: faults.append(error.error.message))
        context.on("request", lambda sent: sent.url.startswith(f"{address}/") or faults.append(sent.url))
        page = context.new_page()
        page.goto(f"/desk/sign-in?token={token_of(api, 'planner')}")
        yield page
    assert faults == []
