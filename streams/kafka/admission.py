"""Marks a record whose events a gateway has admitted, so that the worker need not search them for secrets again."""

import hashlib
import hmac
from collections.abc import Mapping

HEADER = "stallwatch-admitted"


class AdmissionHmac:
    """The maker and checker of the mark, which is a keyed hash of the record.

    `terms` is all that admission depends on, among it a secret. Under other terms, a mark counts for nothing.

    >>> marked = dict(AdmissionHmac(b"key").headers(b"{}"))
    >>> cases = [(b"key", b"{}"), (b"key", b"[]"), (b"other", b"{}")]
    >>> [AdmissionHmac(terms).is_on(value, marked) for terms, value in cases]
    [True, False, False]
    """

    def __init__(self, terms: bytes) -> None:
        self._key = hashlib.sha256(HEADER.encode() + terms).digest()

    def headers(self, value: bytes) -> list[tuple[str, bytes]]:
        return [(HEADER, self._mark(value))]

    def is_on(self, value: bytes, headers: Mapping[str, bytes | None]) -> bool:
        mark = headers.get(HEADER)
        return mark is not None and hmac.compare_digest(mark, self._mark(value))

    def _mark(self, value: bytes) -> bytes:
        return hashlib.blake2b(value, key=self._key, digest_size=16).hexdigest().encode()
