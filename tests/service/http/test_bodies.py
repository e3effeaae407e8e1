"""Bodies take turns by the work that they stand for, and large JSON parses as small JSON does."""

import gc
import io
import json

import pytest
from flask import Request

from holdoutguard import InvalidRequest, Unavailable
from holdoutguard_core import limits, wire
from holdoutguard_service.http import bodies, lanes

LONG = ", ".join(["0.25", "-7", "1e-3", "12345678901234567890"] * 4000)


def frame_of(size):
    environ = {"CONTENT_TYPE": wire.MEDIA_TYPE, "CONTENT_LENGTH": str(size)}
    return Request(environ | {"wsgi.input": io.BytesIO(bytes(size))})


@pytest.mark.parametrize("rows", [2_000_000, limits.ROWS])
def test_a_small_body_that_stands_for_many_rows_waits_its_turn(rows, monkeypatch):
    monkeypatch.setattr(lanes, "_WAIT_SECONDS", 0.01)
    packed_bits = 2_000_000 // 8

    with bodies.received(frame_of(packed_bits), rows), bodies.received(frame_of(packed_bits), rows):
        with pytest.raises(Unavailable, match="busy"), bodies.received(frame_of(packed_bits), rows):
            pass
        with bodies.received(frame_of(packed_bits), 10_000), bodies.received(frame_of(99), rows):
            pass


@pytest.fixture
def in_pieces(monkeypatch):
    monkeypatch.setattr(bodies, "_MEDIUM_BYTES", 0)


@pytest.mark.parametrize(
    "text",
    [
        f"[{LONG}]",
        f'{{"a": [[{LONG}], [ {LONG}\n]], "b": {{"c": [{LONG}]}}, "d": ["x", null, true, 1.0]}}',
        f'{{"note": "[{LONG}]", "a": [{LONG}]}}',
        f"[{LONG}, null, {LONG}]",
        f"[{' ' * 5000}]",
    ],
    ids=["flat", "nested", "in a string", "with a null", "empty"],
)
def test_json_parsed_in_pieces_is_the_same(in_pieces, text):
    assert repr(bodies._parse_json(text.encode())) == repr(json.loads(text))


@pytest.mark.parametrize("text", ["[{},]", "[,{}]", "[{0},,{0}]", "[{0} {0}]", "[{}", "[{}-]"])
def test_json_parsed_in_pieces_is_refused_alike(in_pieces, text):
    with pytest.raises(InvalidRequest, match=r"not JSON .* line 1 column"):
        bodies._parse_json(text.format(LONG).encode())


def test_json_parsed_in_pieces_leaves_nothing_for_the_garbage_collector(in_pieces):
    gc.collect()
    gc.disable()
    try:
        bodies._parse_json(f'{{"a": [[{LONG}]]}}'.encode())
        assert gc.collect() == 0
    finally:
        gc.enable()
