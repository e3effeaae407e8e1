"""Packs a log entry's details for storage. They unpack to the same JSON, byte for byte.

Small details stay plain JSON. In larger ones each list of objects
becomes columns, so that names are stored once and like values lie together, and is deflated.
"""

import zlib
from typing import Any

import orjson

_PACKED = b"\x01"  # JSON details begin with "{"
_PLAIN_BYTES = 256
_RAW_DEFLATE = -15


def pack(details: dict[str, Any]) -> bytes:
    plain = orjson.dumps(details)
    if len(plain) <= _PLAIN_BYTES:
        return plain
    tables = [name for name, value in details.items() if _is_table(value)]
    columnar = details | {name: _to_columns(details[name]) for name in tables}
    # Filtering skips the short, chance repeats among digits, which cost more than they save.
    deflater = zlib.compressobj(4, wbits=_RAW_DEFLATE, memLevel=5, strategy=zlib.Z_FILTERED)
    return _PACKED + deflater.compress(orjson.dumps([tables, columnar])) + deflater.flush()


def unpack(stored: bytes) -> dict[str, Any]:
    if not stored.startswith(_PACKED):
        return dict(orjson.loads(stored))
    tables, details = orjson.loads(zlib.decompress(stored[1:], _RAW_DEFLATE))
    return dict(details) | {name: _from_columns(*details[name]) for name in tables}


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 1 and all(type(row) is dict for row in value)


def _to_columns(rows: list[dict[str, Any]]) -> list[Any]:
    """The group that each row is in, and each group's columns. A group's rows share their names."""
    groups: dict[tuple[str, ...], tuple[int, list[Any]]] = {}
    order = []
    for row in rows:
        number, members = groups.setdefault(tuple(row), (len(groups), []))
        members.append(row.values())
        order.append(number)
    columns = [
        dict(zip(names, zip(*members, strict=True), strict=True))
        for names, (_, members) in groups.items()
    ]
    return [order, columns]


def _from_columns(order: list[int], groups: list[dict[str, list[Any]]]) -> list[dict[str, Any]]:
    rows = [zip(*columns.values(), strict=True) for columns in groups]
    return [dict(zip(groups[number], next(rows[number], ()), strict=True)) for number in order]
