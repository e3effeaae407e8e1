"""The client and the pages through a real nginx: the manual's, and a bare `proxy_pass`."""

import html
import re
import ssl
from http.cookiejar import CookieJar
from urllib import request
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin, urlsplit

import numpy as np
import pytest

from holdoutguard import Client, LimitExceeded, NotFound
from tests.support.helpers import Http
from tests.support.nginx import make_certificate, manual_s_server, nginx
from tests.support.overlaps import forget_sealed_rows
from tests.support.scene import ENDPOINTS, Scene, label_of
from tests.support.servers import HOST

BARE = "server { listen 80; location / { proxy_pass http://127.0.0.1:8470; } }"


@pytest.fixture(scope="module")
def site(service, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    cert, _ = make_certificate(folder)
    with nginx(folder, manual_s_server(), service.url) as port, pytest.MonkeyPatch.context() as env:
        env.setenv("SSL_CERT_FILE", cert)
        yield f"https://{HOST}:{port}/guard"


@pytest.fixture(scope="module")
def bare_site(service, tmp_path_factory):
    with nginx(tmp_path_factory.mktemp("bare"), BARE, service.url) as port:
        yield f"http://{HOST}:{port}"


class Browser:
    """Keeps cookies and follows redirects. Like one on plain HTTP, it sends only Origin."""

    def __init__(self):
        self.cookies = CookieJar()
        self._opener = request.build_opener(
            request.ProxyHandler({}),
            request.HTTPSHandler(context=ssl.create_default_context()),
            request.HTTPCookieProcessor(self.cookies),
        )

    def open(self, url, *form):
        with self._opener.open(request.Request(url, *form)) as reply:
            self.url, self.page = reply.url, reply.read().decode(errors="replace")
        return self

    def links(self, pattern='(?:href|src)="([^"#]+)'):
        return [urljoin(self.url, html.unescape(each)) for each in re.findall(pattern, self.page)]

    def submit(self, action=None, **fields):
        origin = "{}://{}".format(*urlsplit(self.url))
        action = action or self.links('method="post" action="([^"]+)"')[0]
        return self.open(action, urlencode(fields).encode(), {"Origin": origin})

    @property
    def ticket(self):
        return next(cookie for cookie in self.cookies if cookie.name == "holdoutguard")


def test_every_route_answers_as_it_does_directly(site, service):
    def statuses(url):
        scene = Scene(Http(url, service.admin_token))
        found = {label_of(each): scene.send(each).status for each in ENDPOINTS}
        forget_sealed_rows(service)  # the last example closes them
        return found

    assert statuses(site) == statuses(service.url)


def test_the_client_sends_large_bodies_odd_names_and_gets_errors_whole(site, service, name, rng):
    client, values = Client(site, service.admin_token), rng.normal(size=300_000)
    holdout = client.seal(name, values)
    holdout.issue_token("team/a b?c%41")

    assert holdout.certify(values, "mae").value < 0.01
    assert [each.name for each in holdout.revoke_token("team/a b?c%41")] == ["team/a b?c%41"]
    with pytest.raises(NotFound, match="no holdout or table 'absent'"):
        client.holdout("absent")


def test_a_name_that_nginx_would_resolve_reaches_no_other_route(site, service, holdout):
    client = Client(site, service.admin_token)
    seen = client.holdout(holdout.name)

    for name in ("..", "a//b", f"../../{holdout.name}"):
        seen.issue_token(name)
        assert [each.name for each in seen.revoke_token(name)] == [name]
    with pytest.raises(NotFound):
        client.holdout(f"other/../{holdout.name}")
    assert seen.budget().status != "retired"


def test_the_pages_and_the_api_s_page_stay_under_the_prefix(site, service, used):
    wanted = f"{site}/audit/holdouts/{used.name}"
    browser = Browser().open(wanted)
    [given] = re.findall('name="next" value="([^"]+)"', browser.page)

    assert browser.submit(token=service.admin_token, next=given).url == wanted
    assert (browser.ticket.path, browser.ticket.secure) == ("/guard/audit", True)
    links = {*browser.links(), *browser.open(f"{site}/docs").links()}
    assert len(links) > 8
    assert all(browser.open(link).url.startswith(f"{site}/") for link in links)
    assert browser.open(f"{site}/").url == f"{site}/audit"
    assert browser.submit().url == f"{site}/audit/sign-in"


@pytest.mark.parametrize("prefix", ["//other.example", "https://other.example", "/a/../b", '/"'])
def test_a_prefix_cannot_lead_elsewhere(http, prefix):
    reply = http("GET", "/", headers={"X-Forwarded-Prefix": prefix})

    assert reply.headers["Location"] == "/audit"


def test_behind_a_bare_proxy_our_own_form_signs_in_and_no_other(bare_site, service):
    browser = Browser().open(f"{bare_site}/audit")

    for forged in ("sign-in", "sign-in?check=", f"sign-in?check={'0' * 32}"):
        with pytest.raises(HTTPError, match="403"):
            browser.submit(f"{bare_site}/audit/{forged}", token=service.admin_token)
    assert browser.submit(token=service.admin_token).url == f"{bare_site}/audit"
    assert browser.submit().url == f"{bare_site}/audit/sign-in"


def test_a_proxy_s_own_limit_on_bodies_is_named(bare_site, service, name):
    with pytest.raises(LimitExceeded, match="client_max_body_size"):
        Client(bare_site, service.admin_token).seal(name, np.arange(200_000) / 7)


def test_signing_out_ends_each_sign_in_of_that_browser_and_no_other(service, client, http):
    ours, theirs, tickets = Browser(), Browser(), []
    theirs.open(f"{service.url}/audit").submit(token=service.admin_token)
    for token in (service.admin_token, client.issue_token("a", "auditor"), service.admin_token):
        tickets.append(ours.open(f"{service.url}/audit/sign-in").submit(token=token).ticket.value)

    ours.submit()

    cookies = [{"Cookie": f"holdoutguard={each}"} for each in (*tickets, theirs.ticket.value)]
    assert [http("GET", "/audit", headers=each).status for each in cookies] == [302, 302, 302, 200]
