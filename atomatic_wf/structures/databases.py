"""Entries of public databases, through OPTIMADE. Only this table and the configuration name addresses."""

import json
import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

from atomatic_wf import __version__
from atomatic_wf.config import config_path, read_config
from atomatic_wf.errors import InputError, suggest
from atomatic_wf.limits import MAX_STRUCTURE_FILE_BYTES

DATABASES = {
    "mp": "https://optimade.materialsproject.org",
    "cod": "https://www.crystallography.net/cod/optimade",
}
PATIENCE_SECONDS = 60.0  # for all that one step asks
_ENTRY = re.compile(r"(?P<mp>(?:mp|mvc)-[0-9a-z]{1,12})|(?:cod[-: ]?)?(?P<cod>[1-9]\d{6})", re.IGNORECASE)
_FIELDS = (
    "lattice_vectors,cartesian_site_positions,species,species_at_sites,dimension_types,structure_features"
)
_MOST_PAGES, _MOST_LISTED = 10, 12


class Fetched(NamedTuple):
    address: str
    content: bytes  # as the service sent it


def is_entry(text: str) -> bool:
    return _ENTRY.fullmatch(text.strip()) is not None


def fetch_entry(entry: str, database: str | None) -> Fetched:
    known = _ENTRY.fullmatch(entry := entry.strip())
    if known and known.lastgroup and (database or known.lastgroup).lower() == known.lastgroup:
        entry, database = known[known.lastgroup].lower(), known.lastgroup
    if database is None:
        raise InputError(f"'{entry}' is no ID of the Materials Project or of COD. Name its database.")
    return _Service(database).entry(entry)


def fetch_formula(formula: str, database: str) -> Fetched:
    """Its one entry. Where there are several, the user must choose."""
    from atomatic_wf.structures.formula import count_atoms, reduced_counts
    from atomatic_wf.structures.names import normalise_formula

    formula, service = normalise_formula(formula), _Service(database)
    counts = sorted(reduced_counts(count_atoms(formula) or {}).items())
    spelled = "".join(symbol + str(count) * (count > 1) for symbol, count in counts)
    found = list(service.search(f'chemical_formula_reduced="{spelled}"'))
    if not found:
        raise InputError(f"The database {database} has no entry for {formula}.")
    if len(found) == 1 and service.is_complete:
        return service.entry(str(found[0].get("id")))
    listed = "; ".join(map(_described, found[:_MOST_LISTED])) + "; …" * (len(found) > _MOST_LISTED)
    number = f"{'' if service.is_complete else 'over '}{len(found)}"
    raise InputError(
        f"The database {database} has {number} entries for {formula}. Choose one, as `entry`: {listed}."
    )


def _described(entry: dict[str, Any]) -> str:
    from atomatic_wf.structures.formats.optimade import from_entry
    from atomatic_wf.structures.near_symmetry import group_symbol

    name = str(entry.get("id"))[:60]
    try:
        structure = from_entry(entry).structure
    except InputError as error:
        return f"{name} ({'disordered' if 'disordered' in str(error) else 'unreadable'})"
    return f"{name} ({group_symbol(structure)}, {structure.volume / len(structure):.2f} Å³/atom)"


class _Service:
    def __init__(self, name: str) -> None:
        own = read_config().get("databases", {})
        if not isinstance(own, dict) or not all(
            re.match("https?://", str(address)) for address in own.values()
        ):
            raise InputError(
                f'{config_path()}: [databases] holds names with addresses, as in mine = "https://…".'
            )
        known = {key.lower(): address for key, address in (DATABASES | own).items()}
        if name.lower() not in known:
            raise InputError(
                f"There is no database '{name}'. {suggest(name, known)} Add others under [databases]."
            )
        self.name, self.base = name, known[name.lower()].rstrip("/").removesuffix("/v1") + "/v1/structures"
        self.deadline, self.is_complete = time.monotonic() + PATIENCE_SECONDS, True

    def entry(self, identifier: str) -> Fetched:
        address = f"{self.base}/{quote(identifier, safe='')}"
        content, reply = self._get(f"{address}?response_fields={_FIELDS}")
        if not isinstance(reply.get("data"), dict) or str(reply["data"].get("id")) != identifier:
            raise InputError(f"The database {self.name} has no entry '{identifier}'.")
        return Fetched(address, content)

    def search(self, condition: str) -> Iterator[dict[str, Any]]:
        address = f"{self.base}?{urlencode({'filter': condition, 'response_fields': _FIELDS})}"
        for _ in range(_MOST_PAGES):
            reply = self._get(address)[1]
            yield from (entry for entry in reply.get("data") or [] if isinstance(entry, dict))
            following = (reply.get("links") or {}).get("next")
            address = str((following.get("href") if isinstance(following, dict) else following) or "")
            if not address:
                return
            if urlsplit(address).netloc != urlsplit(self.base).netloc:
                break
            self._pause((reply.get("meta") or {}).get("request_delay") or 0)
        self.is_complete = False

    def _get(self, address: str) -> tuple[bytes, dict[str, Any]]:
        while (content := self._download(address)) is None:
            pass
        try:
            reply = json.loads(content)
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            raise self._failure("gave an answer that is not OPTIMADE's")
        return content, reply

    def _download(self, address: str) -> bytes | None:
        """None after waiting, where the service asked for that."""
        import httpx

        headers, content = {"User-Agent": f"atomatic/{__version__}"}, bytearray()
        try:
            left = max(self.deadline - time.monotonic(), 0.001)
            with httpx.stream("GET", address, headers=headers, timeout=left, follow_redirects=True) as reply:
                if reply.status_code == 429:
                    wait = reply.headers.get("Retry-After", "")
                    self._pause(max(int(wait), 1) if wait.isdecimal() else 5)
                    return None
                if reply.status_code == 404:
                    return b"{}"
                if reply.is_error:
                    raise self._failure(f"answered with HTTP {reply.status_code}")
                for part in reply.iter_bytes():
                    content += part
                    if len(content) > MAX_STRUCTURE_FILE_BYTES:
                        raise self._failure(f"sent over {MAX_STRUCTURE_FILE_BYTES >> 20} MiB")
                    if time.monotonic() > self.deadline:
                        raise httpx.ReadTimeout("")
        except httpx.TimeoutException:
            raise self._failure(f"did not answer within {PATIENCE_SECONDS:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._failure(f"cannot be reached ({error})") from None
        return bytes(content)

    def _pause(self, seconds: float) -> None:
        if time.monotonic() + seconds > self.deadline:
            raise self._failure("is busy, and asks us to wait")
        time.sleep(max(seconds, 0))

    def _failure(self, what: str) -> InputError:
        host = urlsplit(self.base).hostname
        return InputError(f"The database {self.name} ({host}) {what}. Try again later, or download the file.")
