"""Browsers' sign-ins.

Redis holds each one's token, encrypted under a key that only its ticket (the cookie) holds. So
neither is of use alone, a ticket is no bearer token, and signing out ends it on every replica.
"""

import hashlib
import re

from cryptography.fernet import Fernet, InvalidToken

from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import SERVICE, key

SECONDS = 8 * 3600
_BROWSERS_PER_TOKEN = 20
_TICKET = re.compile(r"([0-9a-f]{16})\.([A-Za-z0-9_-]{43})")
# A script that begins with DEL may write even when Redis is out of memory. These lists are short.
_BEGIN = """
redis.call('DEL', KEYS[2])
redis.call('LPUSH', KEYS[1], ARGV[1])
redis.call('LTRIM', KEYS[1], 0, ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
"""


class SignIns:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def begin(self, token: str) -> str:
        """A ticket for `token`. Past the limit on browsers, the token's oldest ticket ends."""
        handle = hashlib.sha256(f"sign-in {token}".encode()).hexdigest()[:16]
        secret, stored_at = Fernet.generate_key(), _key(handle)
        ciphertext, last = Fernet(secret).encrypt(token.encode()), _BROWSERS_PER_TOKEN - 1
        keys = stored_at, key(SERVICE, "barrier")
        self._backend.call(SERVICE, ("EVAL", _BEGIN, 2, *keys, ciphertext, last, SECONDS * 1000))
        return f"{handle}.{secret.decode().rstrip('=')}"

    def token(self, ticket: str) -> str:
        """The ticket's token, or "" if the ticket has ended or never was one."""
        found = self._find(ticket)
        return found[2] if found else ""

    def end(self, ticket: str) -> None:
        if found := self._find(ticket):
            self._backend.call(SERVICE, ("LREM", found[0], 1, found[1]), durable=True)

    def _find(self, ticket: str) -> tuple[str, bytes, str] | None:
        """Its Redis key, its ciphertext and its token."""
        match = _TICKET.fullmatch(ticket)
        if match is None:
            return None
        stored_at, cipher = _key(match[1]), Fernet(f"{match[2]}=")
        for ciphertext in self._backend.call(SERVICE, ("LRANGE", stored_at, 0, -1))[0]:
            try:
                return stored_at, ciphertext, cipher.decrypt(ciphertext, SECONDS).decode()
            except InvalidToken:  # another browser's, or too old
                continue
        return None


def _key(handle: str) -> str:
    return key(SERVICE, f"sign-in:{handle}")
