"""No input gets a 500, or a reply that the API's description does not allow.

Set FUZZ_EFFORT=20 for a long run.
"""

import os
from contextlib import suppress
from urllib.parse import quote

import numpy as np
import orjson
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from holdoutguard import InvalidRequest
from holdoutguard_core import wire
from holdoutguard_service.http import examples
from holdoutguard_service.http.bodies import _parse_json as parse_json
from tests.support.helpers import Http
from tests.support.scene import ENDPOINTS, Scene, example_for, label_of, succeeded

OWN_WORKERS = 1
EFFORT = int(os.environ.get("FUZZ_EFFORT", "1"))
CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
    checks.negative_data_rejection,
]
ROWS = len(examples.LABELS)
ODD_JSON = [
    *(None, True, 0, -1, 2, 0.5, 1e-320, 1e308, -1e308, 2**63, 10**400, float("nan"), float("inf")),
    *("", " ", "\0", "é" * 300, "../x", "{service}", [], [[]], [None], [{}], {}, {"": []}),
    *([value] * ROWS for value in (None, 0, 1.5, 1e308, 10**400, float("nan"), "", "\0", True, {})),
    *([[value] * ROWS] * 2 for value in (None, 0, 1e308, "x", [0.5, 0.5], [])),
    *({"a": value} for value in (None, 1, "a", [], ["a"], [[]], [None] * ROWS, [10**400] * ROWS)),
    [0, "a", None, True, 1.5, []] + [0] * (ROWS - 6),
    [[0], [0, 1]] + [[0]] * (ROWS - 2),
]
ODD_ARRAYS = [
    *(np.zeros(shape) for shape in (0, 1, ROWS, (0, ROWS), (2, 0), (2, ROWS), (2, ROWS, 2))),
    *(np.full(ROWS, value) for value in (np.nan, np.inf, True, -(2**63), np.float32(3e38))),
    np.ones((2, ROWS), bool),
    *(wire.Categorical(np.zeros(shape, "i1"), ["no"]) for shape in (0, ROWS, (2, ROWS), (1, 1, 1))),
    wire.Categorical(np.full(ROWS, -1), []),
    wire.Categorical(np.arange(ROWS) % 2 == 0, ["no", "no"]),
    wire.Categorical(np.arange(ROWS) % 6, [1, 1.0, True, "1", "", 1e308]),
    *(wire.Texts(["no"] * length) for length in (1, 2, ROWS)),
]
ODD_TEXT = ["", "\0", "é", "-1", "0", "9" * 30, "1e9", "0001-01-01T00:00:00+23:59", "9" * 18 + "-0"]


@pytest.fixture(scope="module")
def scene(service):
    return Scene(Http(service.url, service.admin_token))


@pytest.fixture(scope="module")
def description(service):
    return schemathesis.openapi.from_url(f"{service.url}/openapi.json")


def operation_for(endpoint, description):
    path = endpoint.path.replace("<path:", "<").replace("<", "{").replace(">", "}")
    return description[path][endpoint.method]


def kept(endpoints):
    """The others would end the scene for the tests after them. They are checked below."""
    return [each for each in endpoints if each.view.__name__ not in ("retire", "close")]


def test_the_replies_to_the_examples_match_the_description(service, description):
    scene = Scene(Http(service.url, service.admin_token))

    for endpoint in ENDPOINTS:
        case = operation_for(endpoint, description).Case(path_parameters=scene.parts_for(endpoint))
        if endpoint.example:
            case.body, case.media_type = example_for(endpoint), "application/json"
        response = case.call_and_validate(headers=scene.headers, checks=CHECKS)
        assert succeeded(endpoint.path, response.status_code), response.text


@pytest.mark.parametrize("endpoint", kept(ENDPOINTS), ids=label_of)
def test_schemathesis_finds_no_500_and_no_mismatch(endpoint, scene, description):
    operation, parts = operation_for(endpoint, description), scene.parts_for(endpoint)
    modes = schemathesis.GenerationMode
    cases = operation.as_strategy(modes.POSITIVE, path_parameters=parts)
    if endpoint.body or endpoint.query:
        cases |= operation.as_strategy(modes.NEGATIVE, path_parameters=parts)

    @settings(max_examples=6 * EFFORT, suppress_health_check=list(HealthCheck))
    @given(cases)
    def check(case):
        case.call_and_validate(headers=scene.headers, checks=CHECKS)

    check()


@pytest.mark.parametrize("endpoint", [each for each in ENDPOINTS if each.body], ids=label_of)
def test_an_odd_value_in_a_valid_request_gets_no_500(endpoint, service, rng):
    """Generated bodies seldom pass the first check. These differ from a good one in one field."""
    scene = Scene(Http(service.url, service.admin_token))
    odd = [*ODD_JSON, *ODD_ARRAYS, *({"a": array} for array in ODD_ARRAYS)]
    trials = [(field, value) for field in endpoint.body.fields for value in odd]
    failures = []

    for trial in rng.permutation(len(trials))[: 80 * EFFORT]:
        field, value = trials[trial]
        if any(value is each for each in ODD_JSON):
            response = scene.send(endpoint, **{field: value})
        else:
            frame = b"".join(wire.encode(example_for(endpoint) | {field: value}))
            headers = {"Content-Type": wire.MEDIA_TYPE}
            response = scene.http(
                endpoint.method, scene.path_for(endpoint), body=frame, headers=headers
            )
        if response.status >= 500:
            failures.append((field, vars(value) if hasattr(value, "__dict__") else value))

    assert failures == []


@pytest.mark.parametrize("endpoint", kept(ENDPOINTS), ids=label_of)
def test_odd_text_in_a_path_or_a_query_gets_no_500(endpoint, scene):
    path, texts = scene.path_for(endpoint), [quote(text, safe="") for text in ODD_TEXT]
    fields = endpoint.query.fields if endpoint.query else ()
    targets = [f"{path}?{field}={text}" for field in fields for text in texts]
    for part in scene.parts_for(endpoint).values():
        targets += [path.replace(f"/{part}", f"/{text}") for text in ("%00", "%FF", "%7Bx%7D")]

    statuses = {
        each: scene.http(endpoint.method, each, endpoint.example).status for each in targets
    }

    assert [target for target, status in statuses.items() if status >= 500] == []


GOOD_FRAME = b"".join(
    wire.encode(
        {
            "bits": np.eye(3, 11, dtype=bool),
            "numbers": np.arange(4.0),
            "columns": {
                "class": wire.Categorical(np.array([0, 1, -1], "i1"), ["a", 2]),
                "id": wire.Texts(["x", "é"]),
            },
        }
    )
)
_sizes = st.integers(-1, 9) | st.sampled_from([2**31, 2**63, 5_000_000, 1.0, True, None, "1"])
_json = st.recursive(_sizes | st.text(max_size=2), lambda inner: st.lists(inner, max_size=3))
_entries = st.fixed_dictionaries(
    {
        "path": st.lists(st.sampled_from(["a", "b"]), min_size=1, max_size=2) | _json,
        "dtype": st.sampled_from(["bits", "text", "u1", "i2", "i8", "f4", "O", "V8"]) | _json,
        "shape": st.lists(st.integers(0, 4), min_size=1, max_size=3) | st.lists(_sizes, max_size=4),
    },
    optional={"bytes": _sizes, "categories": _json},
)


def decode_or_refuse(frame):
    """Whatever is decoded is no larger than its bytes could hold, and its codes are in range."""
    with suppress(InvalidRequest):
        for value in wire.decode(frame, parse_json).values():
            for array in value.values() if isinstance(value, dict) else [value]:
                if isinstance(array, wire.Categorical):
                    assert np.all((array.codes >= -1) & (array.codes < len(array.categories)))
                elif isinstance(array, np.ndarray):
                    assert array.size <= 8 * len(frame)


@settings(max_examples=150 * EFFORT)
@given(st.lists(_entries, max_size=3), st.binary(max_size=40))
def test_the_decoder_takes_or_refuses_any_header(arrays, data):
    header = orjson.dumps({"fields": {"b": 1}, "arrays": arrays})

    decode_or_refuse(len(header).to_bytes(4, "little") + header + data)


def test_the_decoder_takes_or_refuses_any_damaged_frame(rng):
    for length in range(len(GOOD_FRAME) - 8):
        with pytest.raises(InvalidRequest):
            wire.decode(GOOD_FRAME[:length], parse_json)
    for _ in range(5000 * EFFORT):
        frame = np.frombuffer(GOOD_FRAME, np.uint8).copy()
        places = rng.integers(0, len(frame), rng.integers(1, 3))
        frame[places] = rng.choice([*b'0123456789-."[]{},', 0, 255], len(places))
        decode_or_refuse(frame.tobytes())
