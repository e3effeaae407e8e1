"""Searches all that the service stores, logs and exposes for labels, attributes and secrets."""

import base64
import gzip
import json
import struct

import numpy as np
import pytest

from holdoutguard import Client, HoldoutGuardError
from holdoutguard_service.store.recovery import archive
from tests.support.commands import admin
from tests.support.faults import SECRETS, service_on
from tests.support.helpers import Http, with_error
from tests.support.servers import Server

ROWS = 600


def forms_of_classes(codes):
    """The first rows, as any plain encoding would have them."""
    forms = [codes[:48].astype(kind).tobytes() for kind in ("u1", "i2", "i4", "i8", "f4", "f8")]
    forms += [np.packbits(codes[:96], bitorder=order).tobytes() for order in ("big", "little")]
    return forms + [gap.join(map(str, codes[:48])).encode() for gap in ("", ",", ", ")]


def forms_of_numbers(values):
    return [form for each in values[:50] for form in (struct.pack("<d", each), b"%.9f" % each)]


def forms_of_secret(secret):
    digits = secret[-32:]
    return [digits.encode(), bytes.fromhex(digits), base64.b64encode(secret.encode())[:40]]


def exercise(api, classes, amounts, postcodes):
    """Uses and misuses the service, and returns the tokens that it issued."""
    client = api.client()
    churn = client.seal("churn", classes, attributes={"postcode": postcodes})
    price = client.seal("price", amounts)
    client.seal_table("survey", {"amount": amounts, "class": classes})
    tokens = [churn.issue_token("job"), client.issue_token("compliance", "auditor")]
    analyst = Client(api.url, tokens[0]).holdout("churn")
    for mechanism in ("thresholdout", "ladder"):
        estimate = 0.4 if mechanism == "thresholdout" else None
        analyst.start_run(mechanism).query(with_error(classes, 0.01), estimate)
    analyst.certify(classes)
    price.start_run("ladder").query(amounts * 0)
    for misuse in (
        lambda: client.seal("again", amounts),
        lambda: client.seal("wrong", amounts, task="classification", classes=[0, 1]),
        lambda: Client(api.url, tokens[0]).holdout("price"),
        lambda: Client(api.url, tokens[0] + "x").holdouts(),
    ):
        with pytest.raises(HoldoutGuardError):
            misuse()
    careless = Http(api.url, api.admin_token)
    careless("GET", f"/v1/holdouts/{tokens[0]}?token={tokens[1]}")
    careless("GET", f"/{tokens[0]}", headers={"X-Request-Id": tokens[1]})
    careless("POST", "/v1/holdouts", body=json.dumps({"labels": list(amounts)})[:-1])
    careless("POST", "/v1/holdouts/churn/runs", {}, headers={"Idempotency-Key": tokens[0]})
    careless("POST", "/audit/sign-in", fields={"token": tokens[1]}, encode_multipart=False)
    return tokens


def test_no_label_attribute_token_or_key_is_anywhere_to_be_found(tmp_path, rng):
    classes, amounts = rng.integers(0, 2, ROWS), rng.normal(50, 10, ROWS).round(9)
    postcodes = [f"QZ{code:012d}" for code in rng.integers(0, 10**12, ROWS)]
    with (
        Server(tmp_path / "redis", rdbcompression="no") as redis,
        service_on(redis.url, tmp_path / "api") as api,
    ):
        tokens = exercise(api, classes, amounts, postcodes)
        redis("SAVE")
        admin("backup", tmp_path / "backup", "--redis-url", redis.url, env=SECRETS)
        http = Http(api.url, api.admin_token)
        paths = ["/metrics", "/v1/holdouts", "/v1/audit/export", "/v1/tokens"]
        paths += [f"/v1/holdouts/{name}/audit/export" for name in ("churn", "price", "survey")]
        places = {path: http("GET", path).data for path in paths}
        places["slow log"] = repr(redis("SLOWLOG", "GET", 128)).encode()
    places |= {path.name: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    places["backup"] = gzip.decompress(places["backup"])
    places["backup's values"] = b"".join(
        word
        for item in archive.read(tmp_path / "backup")
        for words in item.writes
        for word in words
    )

    needles = [*forms_of_classes(classes), *forms_of_numbers(amounts)]
    needles += [postcode.encode() for postcode in postcodes[:50]]
    needles += [form for each in (*tokens, *SECRETS.values()) for form in forms_of_secret(each)]
    found = {place for place, data in places.items() if any(each in data for each in needles)}

    assert found == set()
    # The search does see what is stored in the clear.
    readable = {place for place, data in places.items() if b"compliance" in data}
    assert {"dump.rdb", "appendonly.aof.1.incr.aof", "backup's values", "/v1/tokens"} <= readable
    assert b"/v1/holdouts/<name>" in places["serve.log"]
    assert b"churn" in places["/metrics"]
