"""Encryption at rest, with AES-256-GCM.

Each ledger has its own data key, stored wrapped by a sealing key that is kept outside Redis.
Retiring a holdout erases its data key, and rotation rewraps data keys only.
"""

import hashlib
import hmac
import os
import re
import secrets
from collections.abc import Callable, Sequence
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from holdoutguard_core.errors import ConfigurationError

_NONCE_BYTES = 12
_KEY_ID_BYTES = 8


def new_sealing_key() -> str:
    return secrets.token_hex(32)


class Cipher:
    """`context` names where a ciphertext belongs, so that it cannot be moved elsewhere."""

    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)
        self._fingerprint_key = hmac.digest(key, b"fingerprint", "sha256")
        self._signing_key = hmac.digest(key, b"receipt", "sha256")

    def encrypt(self, context: str, plaintext: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, plaintext, context.encode())

    def decrypt(self, context: str, ciphertext: bytes) -> bytes:
        view = memoryview(ciphertext)
        try:
            return self._aes.decrypt(view[:_NONCE_BYTES], view[_NONCE_BYTES:], context.encode())
        except InvalidTag:
            raise ConfigurationError(
                "Stored data failed its integrity check. Restore Redis from a backup."
            ) from None

    def fingerprint(self, data: bytes) -> str:
        return hmac.digest(self._fingerprint_key, data, "sha256").hex()

    def sign(self, text: str) -> str:
        return hashlib.blake2b(text.encode(), digest_size=16, key=self._signing_key).hexdigest()


class Keyring:
    """The first sealing key wraps new data keys, and any of them unwraps. It may be empty.

    On meeting a key that it lacks it calls `reread`, so a rotation needs no restart.
    """

    def __init__(
        self, sealing_keys: Sequence[str], reread: Callable[[], Sequence[str]] = tuple
    ) -> None:
        self._ciphers, self._reread = _by_id(sealing_keys), reread
        self.cipher = lru_cache(maxsize=1024)(self._data_cipher)

    def new_data_key(self, ledger: str) -> bytes:
        return self.wrap(ledger, AESGCM.generate_key(256))

    def wrap(self, ledger: str, data_key: bytes) -> bytes:
        for key_id, cipher in self._ciphers.items():
            return key_id + cipher.encrypt(ledger, data_key)
        raise _wrong_key()

    def unwrap(self, ledger: str, wrapped: bytes) -> bytes:
        key_id, ciphers = wrapped[:_KEY_ID_BYTES], self._ciphers
        if key_id not in ciphers:
            ciphers = _by_id(self._reread())
            if key_id not in ciphers:
                raise _wrong_key()
            self._ciphers = ciphers
        return ciphers[key_id].decrypt(ledger, wrapped[_KEY_ID_BYTES:])

    def is_current(self, wrapped: bytes) -> bool:
        """Whether the first sealing key wrapped this."""
        return wrapped[:_KEY_ID_BYTES] == next(iter(self._ciphers), None)

    def _data_cipher(self, ledger: str, wrapped: bytes) -> Cipher:
        return Cipher(self.unwrap(ledger, wrapped))


def _by_id(sealing_keys: Sequence[str]) -> dict[bytes, Cipher]:
    if not all(re.fullmatch("[0-9a-fA-F]{64}", each) for each in sealing_keys):
        raise ConfigurationError(
            "A sealing key must be 64 hexadecimal digits, as from `openssl rand -hex 32`."
        )
    raw = map(bytes.fromhex, sealing_keys)
    return {hashlib.sha256(key).digest()[:_KEY_ID_BYTES]: Cipher(key) for key in raw}


def _wrong_key() -> ConfigurationError:
    return ConfigurationError(
        "The sealing key is missing, or is not the one that this data was sealed with. Restore "
        "the `sealing-key` file. Budgets and logs can be read meanwhile."
    )
