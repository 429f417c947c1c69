"""The site, opened from a file in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import fsbench
from fsbench.reports.tracks import LARGER
from tests.reports.make import HOSTILE, result

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MEASURED = ".measured tbody:visible > tr:first-child > th"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser, enter, clone):
    """Opens a site of the given results. It must ask for no other file, raise no error and open no dialog."""
    page, surprises = browser.new_page(offline=True), []
    address = (clone / "site" / "index.html").as_uri()
    page.on("request", lambda each: each.url.startswith((address, "data:")) or surprises.append(each.url))
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))

    def open_site(*results):
        enter(*results)
        fsbench.build_leaderboard()
        page.goto(address)
        return page

    yield open_site
    page.close()
    assert surprises == []


def test_sorting_filtering_commands_and_plots(visit):
    page = visit(result("b", 9), result("c", 80), result("a", 60), result("web", 50, weights={"pretraining": "web"}))

    def methods():
        return page.locator(MEASURED).all_inner_texts()

    assert methods() == ["c", "a", "b", "web"]
    table = page.locator(".measured table").first
    for header, expected in (("Method", "abc"), ("Accuracy", "cab"), ("Accuracy", "bac"), ("Rank", "cab")):
        table.get_by_role("button", name=header).click()
        assert methods()[:3] == [*expected]

    assert page.locator("pre:visible").count() == 0
    table.locator("tbody button").nth(1).click()
    assert page.locator("pre:visible").inner_text().startswith("fsbench run --method a --backbone vit_small")
    assert page.locator("img").evaluate_all("all => all.map(each => each.naturalWidth > 0)") == [True]
    assert page.locator(".measured").get_by_text("SUN-F").count() == 0 < page.get_by_text("SUN-F").count()

    page.select_option("#track", LARGER)
    assert methods() == ["web"]
    page.fill("#words", "imagenet-1k")
    assert page.get_by_text("No row matches").is_visible()
    page.select_option("#track", "")
    assert methods() == ["c", "a", "b"]


def test_hostile_names_stay_text_and_the_page_fits_a_phone(visit):
    page = visit(*(result(name, backbone='"><img src=x onerror=alert(2)>') for name in HOSTILE))
    page.set_viewport_size({"width": 360, "height": 700})
    assert sorted(page.locator(MEASURED).all_inner_texts()) == sorted(HOSTILE)
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 1)
    page.evaluate("document.querySelectorAll('summary, tbody button').forEach(each => each.click())")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for box in (page.locator(each).first.bounding_box() for each in ("pre", "td[data-value]:has-text('±')")):
        assert box["x"] + box["width"] <= 360
