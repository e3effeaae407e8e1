"""The web pages, over plain HTTP."""

import html
import re
import time

import numpy as np
import pytest
from cryptography.fernet import Fernet
from hypothesis import given
from hypothesis import strategies as st

from holdoutguard import InvalidRequest
from holdoutguard_core import results
from holdoutguard_service.pages import charts, figure
from holdoutguard_service.server.private_redis import socket_url
from holdoutguard_service.store.ledger import sign_ins
from holdoutguard_service.store.ledger.log import Balance
from holdoutguard_service.store.ledger.records import Entry
from holdoutguard_service.store.redis.connection import Backend
from tests.support.helpers import with_error

OWN_WORKERS = 2
PAGES = ("", "/holdouts/x", "/holdouts/x/export", "/certificates?q=x", "/log", "/log/export")


@pytest.fixture
def sign_in(http):
    def submit(token, headers=None, **fields):
        form = {"fields": {"token": token, **fields}, "encode_multipart": False}
        return http("POST", "/audit/sign-in", token=None, headers=headers, **form)

    return submit


@pytest.fixture
def visitor(http, sign_in):
    """Signs in, and returns a function that gets pages with the cookie."""

    def signed_in(token):
        cookie = sign_in(token).headers["Set-Cookie"].partition(";")[0]

        def get(path, method="GET"):
            return http(method, path, token=None, headers={"Cookie": cookie})

        get.ticket = cookie.partition("=")[2]
        return get

    return signed_in


@pytest.fixture
def get(service, visitor):
    return visitor(service.admin_token)


def words(reply):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", reply.data.decode())).split())


@pytest.mark.parametrize("path", PAGES)
def test_every_page_asks_a_stranger_to_sign_in(http, path):
    reply = http("GET", f"/audit{path}", token=None)

    assert reply.status == 302
    assert reply.headers["Location"].startswith("/audit/sign-in")


def test_a_wrong_token_or_an_analysts_is_told_why_and_not_echoed(holdout, sign_in):
    for token, status, reason in (
        ("CANARY", 401, "not known here"),
        (" ", 401, "Paste a token"),
        (holdout.issue_token("ann"), 403, "custodian or auditor"),
    ):
        reply = sign_in(token)
        assert (reply.status, reply.headers.get("Set-Cookie")) == (status, None)
        assert reason in words(reply)
        assert not re.search("CANARY|hg_", reply.data.decode())


def test_the_cookie_is_hidden_from_scripts_other_paths_and_other_sites(service, sign_in):
    plain = sign_in(f" {service.admin_token}\n").headers["Set-Cookie"]
    behind_tls = {"Origin": "https://guard.example", "Sec-Fetch-Site": "same-origin"}

    assert set(plain.split("; ")[1:]) == {"HttpOnly", "Path=/audit", "SameSite=Lax"}
    assert "Secure" in sign_in(service.admin_token, behind_tls).headers["Set-Cookie"]


def test_the_cookie_opens_no_route_and_neither_it_nor_redis_holds_the_token(
    service, get, http, store
):
    stored = [item for key in store.keys("*:sign-in:*") for item in store.lrange(key, 0, -1)]

    for path in ("/v1/holdouts", "/metrics"):
        assert get(path).status == http("GET", path, token=get.ticket).status == 401
    assert stored
    assert service.admin_token not in f"{get.ticket} {stored}"


def test_signing_out_ends_one_ticket_and_revocation_ends_all(client, visitor, name):
    token = client.issue_token(name, "auditor")
    first, second = visitor(token), visitor(token)

    first("/audit/sign-out", "POST")
    assert (first("/audit").status, second("/audit").status) == (302, 200)

    client.revoke_token(name)
    assert second("/audit").status == 302


def test_tickets_expire_and_are_few(service, monkeypatch, name):
    with socket_url(service.state_dir) as url:
        book = sign_ins.SignIns(Backend(url))
        tickets = [book.begin(name) for _ in range(21)]
        forged = f"{tickets[-1][:17]}{Fernet.generate_key().decode()[:43]}"

        assert [book.token(each) for each in (*tickets[:2], forged, "é")] == ["", name, "", ""]
        later = time.time() + sign_ins.SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
        assert book.token(tickets[-1]) == ""


@pytest.mark.parametrize(
    "headers",
    [{"Sec-Fetch-Site": "same-site"}, {"Origin": "http://other.example"}, {"Origin": "null"}],
)
def test_another_site_cannot_sign_a_browser_in_or_out(service, sign_in, http, headers):
    assert sign_in(service.admin_token, headers).status == 403
    assert http("POST", "/audit/sign-out", token=None, headers=headers).status == 403


@pytest.mark.parametrize("wanted", ["//other.example", "https://other.example", "/audit/\r\nX: y"])
def test_signing_in_leads_only_to_our_own_pages(service, sign_in, wanted):
    assert sign_in(service.admin_token, next=wanted).headers["Location"] == "/audit"


def test_an_auditor_of_one_holdout_sees_nothing_of_another(used, seal, labels, visitor):
    get = visitor(seal(labels).issue_token("eve", "auditor"))

    assert used.name not in words(get("/audit"))
    assert "not on record" in words(get(f"/audit/certificates?q={next(used.certificates()).id}"))
    for path in (f"/holdouts/{used.name}", f"/holdouts/{used.id}/export", "/log", "/log/export"):
        assert get(f"/audit{path}").status == 403


@pytest.mark.parametrize("path", ["", "/sign-in", "/log", "/holdouts/none", "/log?since=soon"])
def test_every_page_forbids_scripts_frames_and_caching(get, path):
    reply = get(f"/audit{path}")

    assert reply.headers["Content-Type"] == "text/html; charset=utf-8"
    assert reply.headers["Cache-Control"] == "no-store"
    assert reply.headers["Content-Security-Policy"].startswith(
        "default-src 'none'; style-src 'self';"
    )
    assert not re.search(r"<script|style=|//\w", reply.data.decode())


def test_the_overview_puts_the_worn_out_first(seal, labels, noise_table, get):
    retired, fresh, exhausted = seal(labels), seal(labels), seal(labels, budget_bits=1)
    retired.retire()

    page = words(get("/audit"))

    assert page.index(exhausted.name) < page.index(fresh.name) < page.index(retired.name)
    assert f"{noise_table.name} table, 200 rows fresh 0 of 0.5 alpha" in page


def test_a_holdouts_page_agrees_with_the_api(used, get):
    page, budget = words(get(f"/audit/holdouts/{used.name}")), used.budget()
    [certificate] = used.certificates()

    verdict = f"{used.name} {budget.status} {budget.verdict}".replace("`", "")
    assert verdict in page.replace(" .", ".")
    assert f"Budget {budget.spending}" in page
    value, interval = re.search(r"error (\S+), .*(\[.*\])", str(certificate)).groups()
    assert f"error {value} {interval}" in page
    for total in used.totals() + used.totals("run"):
        assert f"{total.name} {total.spent:.3g} {total.answers}" in page
    for sought in (certificate.id, f"{certificate.id}.", f"({certificate.digest.upper()})"):
        assert f"{certificate.id} on {used.name}" in words(get(f"/audit/certificates?q={sought}"))


def test_pages_render_for_tables_and_for_holdouts_with_nothing_to_show(
    noise_table, seal, labels, get
):
    noise_table.infer("a")
    empty = seal(labels, budget_bits=0)
    empty.retire()

    assert "0.05 of 0.5 alpha" in words(get(f"/audit/holdouts/{noise_table.name}"))
    assert "None was issued" in words(get(f"/audit/holdouts/{empty.id}"))


def follow(get, reply, label):
    [link, *_] = re.findall(f'href="([^"#]*)[^"]*">{label}<', reply.data.decode())
    return get(html.unescape(link))


@pytest.fixture
def contest(seal, labels):
    """v1 is promoted, then v2 over it. "v3/<b>" is worse, stays out, and is certified last."""
    holdout, champion = seal(labels, budget_bits=5_000), None
    for name, error in {"v1": 0.3, "v2": 0.1, "v3/<b>": 0.4}.items():
        model = with_error(labels, error)
        if holdout.promote(model, model=name, baseline=champion).promoted:
            champion = model
        holdout.certify(model, model=name)
    return holdout


def test_a_page_and_the_command_open_with_the_champion(contest, get, cli):
    champion = contest.champion()
    interval = re.search(r"\[.*\]", str(champion.certificate))[0]

    page, shown = words(get(f"/audit/holdouts/{contest.name}")), cli("audit", contest.name).stdout

    opening = page.partition("Its 3 certificates hold")[0]
    assert f"Champion in error, since {champion.since:%Y-%m-%d %H:%M} UTC v2 error" in opening
    assert interval in opening
    assert shown.startswith(f"The champion in error is v2, since {champion.since:%Y-%m-%d}.")
    assert interval in shown.partition(f"{contest.name} is")[0]
    assert re.search(f"{contest.name} [^±]* v2 error", words(get("/audit")))
    assert re.search(rf"{contest.name} +\w+ +v2 in error +±", cli("audit").stdout)


def test_the_overviews_tell_apart_champions_of_one_metric(seal, labels, get, cli):
    holdout = seal(labels)
    for positive in (0, 1):
        holdout.promote(with_error(labels, 0.2), "f1", pos_label=positive, model=f"m{positive}")

    page, shown = words(get("/audit")), cli("audit").stdout

    for positive in (0, 1):
        assert f"m{positive} f1 of class {positive}" in page
        assert f"m{positive} in f1 of class {positive}" in shown


def test_champions_are_charted_apart_from_challengers_and_gates_are_not(contest, labels, get):
    contest.gate(labels, limit=0.2)

    page = get(f"/audit/holdouts/{contest.name}").data.decode()

    marks = re.findall(r'<a class="(champion|challenger)"[^>]*q=([\w-]+)"', page)
    oldest_first = [each.id for each in contest.certificates()][::-1]
    assert marks == list(zip(("champion", "champion", "challenger"), oldest_first, strict=True))


def test_a_models_page_shows_all_that_it_took_part_in(contest, get, cli):
    rejected, second, first = (each.id for each in contest.promotions())
    home = get(f"/audit/holdouts/{contest.name}")

    def ids_for(name):
        page = words(follow(get, home, f"<bdi>{html.escape(name)}"))
        return re.findall(r"([cp]-\w{16}) on", page)

    assert ids_for("v2") == [rejected, contest.champion().certificate.id, second]
    assert ids_for("v1")[::2] == [second, first]
    assert ids_for("v3/<b>")[1:] == [rejected]
    assert len(list(contest.audit(model="v2"))) == 3
    assert "not promoted v3/<b> against v2" in words(get(f"/audit/certificates?q={rejected}."))
    assert "v2 was promoted over v1" in cli("certificate", second.upper()).stdout


def test_a_reports_page_has_each_segments_interval(seal, rng, get, cli):
    labels = rng.integers(0, 2, 6000)
    holdout, regions = seal(labels), np.resize(["north", "<i>south"], 6000).astype(object)
    regions[:3] = "isle"
    card = holdout.report(with_error(labels, 0.2), ["error", "f1"], by=regions, model="v1")

    for sought in (card.id, card["f1", "north"].id):
        page = words(get(f"/audit/certificates?q={sought}"))

        for segment in ("north", "<i>south"):
            shown = results.figures(vars(card["f1", segment]))
            assert f"{segment} {shown.value} {shown.interval}" in page
        assert "isle too few rows" in page
    assert "error for 'north' 0." in cli("certificate", card.id, "--holdout", holdout.name).stdout
    assert holdout.budget().verdict.startswith("Its 1 report holds")


def test_a_closed_holdout_says_so_and_ranks_its_final_scores(holdout, labels, get):
    errors = {"weak": 0.3, "best": 0.1, "fair": 0.2}
    holdout.close({name: with_error(labels, error) for name, error in errors.items()}, "accuracy")

    home = get(f"/audit/holdouts/{holdout.id}")

    assert f"{holdout.name} closed" in words(home)
    assert "Its final scores hold" in words(home)
    assert str(holdout.budget()).startswith("closed: ")
    finals = words(follow(get, home, "See the final scores"))
    assert re.findall(r"(\w+) 0\.\d+ \[", finals) == ["best", "fair", "weak"]


def test_pages_and_exports_run_through_all_editions(seal, rng, get):
    labels, ids = rng.integers(0, 2, 4000), np.arange(4000)
    holdout = seal(labels[:2000], ids=ids[:2000], budget_bits=250)
    holdout.certify(labels[:2000], model="v1")
    run = holdout.start_run()
    while holdout.budget().wear < 1:
        run.query(labels[:2000], rng.uniform(0.3, 1))
    holdout = holdout.refresh(labels[2000:], ids=ids[2000:])
    assert holdout.budget().status == "fresh"
    holdout.certify(labels[2000:], model="v2")

    home = get(f"/audit/holdouts/{holdout.name}")
    exported = get(f"/audit/holdouts/{holdout.name}/export?format=csv&kind=certificate").data

    assert "Its 2 certificates hold, with 95% confidence in each edition" in words(home)
    assert home.data.count(b'<line class="edition"') == 1
    assert "to edition 2" in words(follow(get, home, "All editions"))
    assert [row[-4:] for row in exported.splitlines()[1:]] == [b"v1,1", b"v2,2"]


def test_half_an_id_is_not_called_a_forgery(get):
    reply = get("/audit/certificates?q=c-0d6e3b71")

    assert reply.status == InvalidRequest.status
    assert "no whole id or digest" in words(reply)


def test_a_look_up_by_digest_goes_on_past_its_first_page(seal, labels, get):
    holdout, predictions = seal(labels, budget_bits=10_000), with_error(labels, 0.2)
    ids = [holdout.gate(predictions, limit=0.5 + n / 1000).id for n in range(52)]
    ids.append(holdout.certify(predictions).id)

    first = get(f"/audit/certificates?q={holdout.digest(predictions)}")
    older = follow(get, first, "Older")
    listed = re.findall(r"([cg]-\w{16}) on", words(first) + words(older))

    assert listed == ids[::-1]
    assert "There are more" in words(first)
    assert "There are more" not in words(older)
    assert ids[-1] in words(follow(get, get(f"/audit/holdouts/{holdout.name}"), "All results"))


def test_a_trailing_slash_is_dropped_and_a_wrong_address_gets_a_page(get):
    for path, wanted in {
        "/audit/": "/audit",
        "/audit/log/?kind=seal": "/audit/log?kind=seal",
        "/audit/holdouts/x/": "/audit/holdouts/x",
    }.items():
        assert get(path).headers["Location"] == wanted
    assert get("/audit/nothing").status == 404
    assert "no page at this address" in words(get("/audit/nothing"))


def test_an_override_shows_beside_the_status_and_on_each_certificate(seal, labels, get):
    holdout = seal(np.sort(labels), override=["order", "duplicate"])
    certificate, note = holdout.certify(labels), "Note: It was sealed although the order"

    assert re.search(f"{holdout.name} [^±]* doubtful 1 note", words(get("/audit")))
    assert "fresh" not in get(f"/audit/holdouts/{holdout.name}").data.decode()
    assert "may not hold: see the note." in words(get(f"/audit/holdouts/{holdout.name}"))
    assert "Keep using it" not in holdout.budget().verdict
    for path in (f"/holdouts/{holdout.name}", f"/certificates?q={certificate.id}"):
        assert note in words(get(f"/audit{path}"))


def test_caps_gains_and_undefined_values_are_named_and_charted_apart(seal, rng, get):
    targets = rng.normal(size=1500)
    holdout, near = seal(targets), targets + rng.normal(size=1500) / 4
    holdout.certify(near, "rmse")
    holdout.certify(near, "rmse", cap=0.5)
    holdout.certify(near, "rmse", baseline=0 * near)
    holdout.gate(near, "rmse", limit=0.01)
    holdout.set_budget(holdout.budget().spent + holdout.budget().reserve + 1)
    holdout.certify(near * 1e200, "rmse")  # too wild to describe with what is left

    reply = get(f"/audit/holdouts/{holdout.name}")

    for said in (
        "rmse undefined",
        "did not pass rmse below 0.01",
        "allowing for rows with",
        "capped at",
    ):
        assert said in words(reply)
    plain, gain, capped = re.findall("<figcaption><bdi>(.*?)<", reply.data.decode())
    assert (plain, gain) == ("rmse", "gain in rmse")
    assert re.fullmatch(r"rmse, with each row capped at .*0\.5", capped)


@pytest.mark.parametrize(
    ("address", "is_link"),
    [
        ("https://data.example/holdout.csv?v=2", True),
        ("s3://bucket/holdout.csv", False),
        ("javascript:alert(1)", False),
        ("https://data.example@other.example/", False),
    ],
)
def test_the_features_address_is_a_link_only_if_that_is_safe(seal, labels, get, address, is_link):
    reply = get(f"/audit/holdouts/{seal(labels, features=address, note='<b>x</b>').name}")

    assert f"Note <b>x</b> Features {address}" in words(reply)
    assert (f'href="{address}"' in reply.data.decode()) == is_link


def test_links_keep_the_filter_through_older_pages_and_into_the_export(holdout, get):
    for total in range(100, 305):
        holdout.set_budget(total)

    first = get(f"/audit/holdouts/{holdout.name}/log?kind=budget&token=&since=2020-01-01T00:00")
    older = follow(get, first, "Older")

    assert (words(first).count("budget from"), words(older).count("budget from")) == (200, 5)
    assert "Older" not in words(older)
    assert len(follow(get, older, "JSON Lines").data.splitlines()) == 205
    oldest = follow(get, first, "Oldest first")
    assert re.search(r"budget from \S+ to (\d+)", words(oldest))[1] == "100"
    assert re.findall(r"budget from (\d+)", words(follow(get, oldest, "Newer")))[-1] == "303"


@pytest.mark.parametrize(("field", "typed"), [("kind", "qeury"), ("since", "soon")])
def test_a_mistyped_filter_is_explained_beside_its_form(holdout, get, field, typed):
    reply = get(f"/audit/holdouts/{holdout.name}/log?{field}={typed}")

    assert reply.status == InvalidRequest.status
    assert f'name="{field}" value="{typed}"' in reply.data.decode()
    assert re.search("Filter Clear (No entry is of that kind|since: Not a valid)", words(reply))


def test_a_files_own_hash_is_told_from_a_digest(get):
    assert "A digest is not a file's own SHA-256" in words(get(f"/audit/certificates?q={'5' * 64}"))


def test_a_certificates_page_says_that_its_holdout_is_retired(holdout, labels, get):
    path = f"/audit/certificates?q={holdout.certify(labels).id}"
    assert "retired" not in words(get(path))

    holdout.retire()

    assert "Its holdout has since been retired" in words(get(path))


def test_the_pages_and_the_apis_documentation_link_to_each_other(get):
    docs = follow(get, get("/audit"), "API").data.decode()

    assert 'href="audit"' in docs
    assert "width=device-width" in docs


@pytest.mark.parametrize(
    ("number", "shown"),
    [(0, "0"), (1200, "1,200"), (1234567.8, "1,234,568"), (0.012345, "0.0123"), (-2.5, "-2.5")],
)
def test_figures_are_short_and_plain(number, shown):
    assert figure(number) == shown


@given(st.lists(st.tuples(st.integers(0, 10**10), st.integers(0, 10**12)), min_size=1, max_size=9))
def test_a_chart_keeps_its_line_inside_and_its_labels_apart(steps):
    history, now, spent = [], 1_800_000_000_000, 0
    for wait, cost in steps:
        now, spent = now + wait, spent + cost
        history.append(Balance(now, spent, 10**13, 0, 0, 0))

    chart = charts.spending(history)

    assert all(0 <= float(each) <= 100 for each in re.findall(r"-?[\d.]+", chart.line))
    assert len({label for _, label in chart.levels}) == len(chart.levels) <= 6


@given(
    st.lists(st.lists(st.floats(-1e60, 1e60), min_size=3, max_size=3), min_size=1, max_size=6),
    st.booleans(),
)
def test_a_score_chart_holds_every_interval_in_the_order_of_issue(intervals, unbounded):
    answers = []
    for number, (low, value, high) in enumerate(map(sorted, intervals)):
        ends = {"low": None if unbounded else low, "value": value, "high": high}
        details = {"metric": "r2", "chosen_cap": None, **ends}
        answers.append(Entry(f"{number}-{number}", "certificate", "", "", "", 0, 1, 0, 0, details))

    [chart] = charts.scores(answers[::-1], [])

    from_left = sorted(chart.marks, key=lambda mark: mark.x)
    assert [mark.details for mark in from_left] == [each.details for each in answers]
    for mark in chart.marks:
        assert (mark.bottom is None) == unbounded
        assert 0 <= mark.top <= mark.y <= (100 if unbounded else mark.bottom) <= 100
    assert len({label for _, label in chart.levels}) == len(chart.levels) <= 9
