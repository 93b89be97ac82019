"""The report and the site, in a browser. `make test-system` builds the site first."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path
from threading import Thread
from urllib.parse import urldefrag

import pytest
from playwright.sync_api import sync_playwright
from toys import QUICK

import structrl
from structrl.catalog import PACKAGE_OF

pytestmark = pytest.mark.system
SITE = Path(__file__).parents[1] / "site"
IMAGES_LOAD = "[...document.images].every(image => image.naturalWidth > 0)"
FITS = "document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture
def browse():
    """A narrow page, and lists of its errors and of its requests. Only this machine answers."""
    errors, requests = [], []
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[offline]
        )
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.on("console", lambda note: note.type == "error" and errors.append(note.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        yield page, errors, requests


@pytest.fixture
def site():
    handler = partial(SimpleHTTPRequestHandler, directory=SITE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def links(page):
    return page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")


def ids(page):
    return {"", *page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")}


def test_the_report_is_whole_and_asks_nothing_of_the_network(workdir, browse):
    page, errors, requests = browse
    settings = QUICK | {"training.eval_episodes": 2, "names.agent": "<img src=x onerror=fail()>"}
    run = structrl.train("partial-reasoning", "dynobs-pass", overrides=settings)
    page.goto(address := structrl.report(run).resolve().as_uri())
    assert page.inner_text("h1") == "1 run of <img src=x onerror=fail()>"
    assert page.evaluate(f"document.images.length == 5 && {IMAGES_LOAD} && {FITS}")
    within = {urldefrag(link).fragment for link in links(page) if not link.startswith("data:")}
    assert within <= ids(page)
    with page.expect_download() as download:
        page.click("text=CSV")
    assert "Test return" in Path(download.value.path()).read_text("utf-8")
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [address]


def test_the_site_has_no_broken_link_and_an_entry_for_each_public_name(browse, site):
    page, errors, requests = browse
    anchors, targets = {}, {site}
    while waiting := {urldefrag(link).url for link in targets} - anchors.keys():
        address = waiting.pop()
        assert page.goto(address).ok, address
        assert page.evaluate(f"{IMAGES_LOAD} && {FITS}"), address
        anchors[address] = ids(page)
        targets |= {link for link in links(page) if link.startswith(site)}
    assert len(anchors) >= len(list(SITE.rglob("index.html")))
    assert [x for x in map(urldefrag, targets) if x.fragment not in anchors[x.url]] == []
    assert errors == []
    assert all(url.startswith((site, "data:", "blob:")) for url in requests)
    for package in {*PACKAGE_OF.values(), "envs", "protocols", "testing", "training"}:
        names = {f"structrl.{package}.{x}" for x in import_module(f"structrl.{package}").__all__}
        assert names - anchors[f"{site}reference/{package}/"] == set()


def test_the_sites_search_finds_a_block(browse, site):
    page, errors, _ = browse
    page.set_viewport_size({"width": 1400, "height": 900})
    page.goto(site)
    page.click(".md-search button")
    page.get_by_role("combobox").fill("TopKSemiHard")
    page.locator("a[href*='filters/'][href*='#structrl.filters.TopKSemiHard']").first.click()
    page.wait_for_url("**/reference/filters/**")
    assert errors == []
