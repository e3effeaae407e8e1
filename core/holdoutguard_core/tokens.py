"""Recognises tokens in text, so that one given in the wrong place goes no further."""

import re

# Its secret may be cut short, as by a message that quotes only the start of a value.
_TOKEN = re.compile(r"hg_(?:admin|[a-z0-9-]+_(?P<id>[0-9a-f]{12}))_[0-9a-f]{4,}")
_SHORTEST_SECRET = 16


def redact(text: str, own_token: str = "") -> str:
    """`text` without tokens. An operator's admin token has no set form, so pass the one in use."""
    if len(own_token) >= _SHORTEST_SECRET:
        text = text.replace(own_token, "[a token]")
    return _TOKEN.sub("[a token]", text)


def holds_token(text: str, own_token: str = "") -> bool:
    return redact(text, own_token) != text


def public_id(name_or_token: str) -> str:
    """A token's id, which is no secret. Any other text is returned as it is."""
    match = _TOKEN.fullmatch(name_or_token.strip())
    return (match["id"] or "admin") if match else name_or_token
