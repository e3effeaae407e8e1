"""The web pages, in headless Chromium."""

import pytest
from selenium.webdriver.common.keys import Keys

from holdoutguard import Client
from tests.support.browser import CHROMIUM, DRIVER, Browser

OWN_WORKERS = 2
pytestmark = pytest.mark.skipif(
    not (CHROMIUM and DRIVER), reason="chromium and chromedriver are not both on PATH"
)

MARKUP = '"><img src=x onerror=alert(1)>{{7*7}}'

# The least contrast of any text with the nearest opaque background, by the WCAG formula.
LEAST_CONTRAST = """
const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(byte => byte / 255)
  .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
  .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
const behind = element => {
  const colour = getComputedStyle(element).backgroundColor;
  return colour.startsWith('rgb(') ? colour : behind(element.parentElement);
};
return Math.min(...[...document.querySelectorAll('body *')].filter(e => e.innerText).map(e => {
  const ratio = luminance(getComputedStyle(e).color) / luminance(behind(e));
  return Math.max(ratio, 1 / ratio);
}));
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as running:
        yield running


def tab_to(browser, name):
    for _ in range(80):
        browser.press(Keys.TAB)
        if browser.switch_to.active_element.accessible_name == name:
            return
    pytest.fail(f"The keyboard does not reach {name!r}.")


def test_an_auditor_finds_a_spender_by_keyboard_in_light_and_dark(service, used, labels, browser):
    Client(service.url, used.issue_token(MARKUP)).holdout(used.name).certify(labels)

    browser.sign_in(f"{service.url}/audit/holdouts/{used.name}", used.issue_token("eve", "auditor"))
    assert browser.title.startswith(used.name)
    assert browser.execute_script("return document.cookie") == ""

    gauge, fill = browser.select("[role=meter] svg"), browser.select("[role=meter] rect")
    budget = used.budget()
    assert fill.rect["width"] / gauge.rect["width"] == pytest.approx(
        budget.spent / budget.total, abs=0.01
    )

    backgrounds = set()
    for scheme in ("light", "dark"):
        browser.prefer(scheme)
        backgrounds.add(browser.select("body").value_of_css_property("background-color"))
        assert browser.execute_script(LEAST_CONTRAST) >= 4.5
    assert len(backgrounds) == 2

    browser.resize(360, 800)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360

    tab_to(browser, MARKUP)
    browser.press(Keys.ENTER)
    browser.wait_for("location.search.startsWith('?token=')")
    assert browser.select("#log [name=token]").get_property("value") == MARKUP
    assert browser.select("#log tbody").get_property("childElementCount") == 1
    assert browser.execute_script("return document.querySelector('main img')") is None

    browser.select(".who button").send_keys(Keys.ENTER)
    browser.wait_for("document.title.startsWith('Sign in')")
    assert browser.get_cookie("holdoutguard") is None
    # A blocked style or a missing file would show here.
    assert [line for line in browser.get_log("browser") if line["level"] == "SEVERE"] == []


# Whatever is cut short, or reaches past the window's edge.
HIDDEN = """
return [...document.querySelectorAll('main :is(td, th, p, dd, h1, figcaption)')]
  .filter(e => e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > innerWidth)
  .map(e => e.innerText);
"""


def test_long_names_hide_nothing_on_a_phone_or_a_desktop(service, client, rng, browser):
    labels = rng.integers(0, 2, 1500)
    holdout = client.seal("W" * 64, labels, note="w" * 200, features=f"s3://{'w' * 200}")
    worker = Client(service.url, holdout.issue_token("M" * 64)).holdout(holdout.name)
    worker.start_run(name="m" * 64).query(labels, 0.5)
    certificate = worker.certify(labels, baseline=1 - labels, model="W" * 64)
    worker.promote(labels, model="W" * 64)
    paths = "", f"/holdouts/{holdout.name}", f"/certificates?q={certificate.id}", "/log"
    paths += f"/holdouts/{holdout.name}/log", f"/holdouts/{holdout.name}/answers?model={'W' * 64}"

    browser.delete_all_cookies()
    browser.sign_in(service.url, service.admin_token)
    for path in paths:
        browser.get(f"{service.url}/audit{path}")
        for width in (390, 1010, 1280):
            browser.resize(width, 800)
            assert browser.execute_script(HIDDEN) == []
