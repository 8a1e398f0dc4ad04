"""Talks to one OPTIMADE server. Only this table and the configuration name addresses."""

import json
import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urljoin, urlsplit

from atomatic_wf import __version__
from atomatic_wf.config import config_path, read_config
from atomatic_wf.errors import PROXY_ADVICE, InputError, suggest
from atomatic_wf.limits import MAX_STRUCTURE_FILE_BYTES

_DATABASES = {
    "mp": "https://optimade.materialsproject.org",
    "cod": "https://www.crystallography.net/cod/optimade",
}
PATIENCE_SECONDS = 60.0  # for all that one step asks
_FIELDS = (
    "lattice_vectors,cartesian_site_positions,species,species_at_sites,dimension_types,structure_features"
)
# A server that does not know the newer fields refuses them, and its sites always fill the cell.
_NEWER_FIELDS = "site_coordinate_span,space_group_symmetry_operations_xyz"
_FIELD_CHOICES = (f"{_FIELDS},{_NEWER_FIELDS}", _FIELDS)
_NOT_UNDERSTOOD = (400, 422, 501)
_MOST_PAGES = 10


class Fetched(NamedTuple):
    """A reply, and the address that it came from."""

    address: str
    content: bytes  # as the service sent it


class _NotUnderstood(InputError):
    """The server refused a filter or a field, so another wording may do."""


class Service:
    """One database, by its name. All requests through it share one deadline."""

    def __init__(self, name: str) -> None:
        own = read_config().get("databases", {})
        if not isinstance(own, dict) or not all(_is_address(address) for address in own.values()):
            raise InputError(
                f'{config_path()}: [databases] holds names with addresses, as in mine = "https://…".'
            )
        known = {key.lower(): address for key, address in (_DATABASES | own).items()}
        if name.lower() not in known:
            raise InputError(
                f"There is no database '{name}'. {suggest(name, known)} Add others under [databases]."
            )
        self.name, self.base = name, known[name.lower()].rstrip("/").removesuffix("/v1") + "/v1/structures"
        self.deadline, self.is_complete = time.monotonic() + PATIENCE_SECONDS, True

    def entry(self, identifier: str) -> tuple[Fetched, dict[str, Any]]:
        """Give the reply as it came, and the entry in it."""
        address = f"{self.base}/{quote(identifier, safe='', errors='replace')}"
        _, content, reply = self._first_understood([f"{address}?response_fields={f}" for f in _FIELD_CHOICES])
        entry = reply.get("data")
        if not isinstance(entry, dict | list | None):
            raise self._malformed()
        if not isinstance(entry, dict) or str(entry.get("id")) != identifier:
            raise InputError(f"The database {self.name} has no entry '{identifier}'.")
        return Fetched(address, content), entry

    def search(self, filters: list[str]) -> Iterator[dict[str, Any]]:
        """Give the entries that pass the first of the filters that the server understands."""
        addresses = []
        for condition in filters:
            for fields in _FIELD_CHOICES:
                addresses.append(f"{self.base}?{urlencode({'filter': condition, 'response_fields': fields})}")
        for _ in range(_MOST_PAGES):
            address, _content, reply = self._first_understood(addresses)
            entries = reply.get("data")
            if not isinstance(entries, list | None) or not all(isinstance(e, dict) for e in entries or []):
                raise self._malformed()
            yield from entries or []
            following = self._next_page(address, reply)
            meta = reply["meta"] if isinstance(reply.get("meta"), dict) else {}
            if following is None:
                self.is_complete = meta.get("more_data_available") is not True
                return
            if urlsplit(following).netloc != urlsplit(self.base).netloc:
                break
            delay = meta.get("request_delay")
            self._pause(delay if isinstance(delay, int | float) and delay > 0 else 0)
            addresses = [following]
        self.is_complete = False

    def _next_page(self, address: str, reply: dict[str, Any]) -> str | None:
        links = reply.get("links") or {}
        if not isinstance(links, dict):
            raise self._malformed()
        following = links.get("next")
        if isinstance(following, dict):
            following = following.get("href")
        if not following:
            return None
        try:
            return urljoin(address, following)
        except (TypeError, ValueError):
            raise self._malformed() from None

    def _first_understood(self, addresses: list[str]) -> tuple[str, bytes, dict[str, Any]]:
        for address in addresses[:-1]:
            try:
                return address, *self._get(address)
            except _NotUnderstood:
                continue
        return addresses[-1], *self._get(addresses[-1])

    def _get(self, address: str) -> tuple[bytes, dict[str, Any]]:
        status, content, wait_seconds = self._download(address)
        while status == 429:
            self._pause(wait_seconds)
            status, content, wait_seconds = self._download(address)
        try:
            reply = json.loads(content)
        except (ValueError, RecursionError):
            reply = None
        if status == 404:
            return content, {}
        if status in _NOT_UNDERSTOOD:
            what = f"refused the request with HTTP {status}{_reason(reply)}"
            raise _NotUnderstood(f"{self._title} {what}. Name an entry by its ID, or download the file.")
        if status >= 400:
            raise self._failure(f"answered with HTTP {status}{_reason(reply)}")
        if not isinstance(reply, dict) or "data" not in reply:
            raise self._malformed(_reason(reply))
        return content, reply

    def _download(self, address: str) -> tuple[int, bytes, int]:
        """Give the status, the body, and the seconds to wait if the service is busy."""
        import httpx
        from socksio import ProtocolError

        try:
            client = httpx.Client(headers={"User-Agent": f"atomatic/{__version__}"}, follow_redirects=True)
        except (ValueError, httpx.InvalidURL):
            raise InputError(f"{self._title} cannot be reached. {PROXY_ADVICE}") from None
        content, left = bytearray(), max(self.deadline - time.monotonic(), 0.001)
        try:
            with client, client.stream("GET", address, timeout=left) as reply:
                for part in reply.iter_bytes():
                    content += part
                    if len(content) > MAX_STRUCTURE_FILE_BYTES:
                        raise self._failure(f"sent over {MAX_STRUCTURE_FILE_BYTES >> 20} MiB")
                    if time.monotonic() > self.deadline:
                        raise httpx.ReadTimeout("")
        except httpx.TimeoutException:
            raise self._failure(f"did not answer within {PATIENCE_SECONDS:g} s") from None
        except (httpx.ProxyError, ProtocolError) as error:
            raise self._failure(f"cannot be reached through the proxy ({error})") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise self._failure(f"cannot be reached ({error})") from None
        wait = reply.headers.get("Retry-After", "")
        return reply.status_code, bytes(content), max(int(wait[:9]), 1) if wait.isdecimal() else 5

    def _pause(self, seconds: float) -> None:
        if seconds > self.deadline - time.monotonic():
            raise self._failure("is busy, and asks us to wait")
        time.sleep(seconds)

    @property
    def _title(self) -> str:
        return f"The database {self.name} ({urlsplit(self.base).hostname})"

    def _malformed(self, reason: str = "") -> InputError:
        return self._failure(f"gave an answer that is not OPTIMADE's{reason}")

    def _failure(self, what: str) -> InputError:
        return InputError(f"{self._title} {what}. Try again later, or download the file.")


def _is_address(address: Any) -> bool:
    try:
        return bool(re.match("https?://", address) and urlsplit(address).hostname)
    except (TypeError, ValueError):
        return False


def _reason(reply: Any) -> str:
    """Quote the first of the errors that a reply lists, if it lists any."""
    errors = reply.get("errors") if isinstance(reply, dict) else None
    if not isinstance(errors, list) or not errors or not isinstance(errors[0], dict):
        return ""
    text = " ".join(str(errors[0].get("detail") or errors[0].get("title") or "").split())
    return f' ("{text[:300]}")' if text else ""
