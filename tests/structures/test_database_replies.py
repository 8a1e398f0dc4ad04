"""Replies that OPTIMADE's reference server never gives, from a scripted server on loopback."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import gemmi
import pytest
from ase.build import bulk

from atomatic_wf import InputError
from atomatic_wf.structures.io import databases
from atomatic_wf.structures.io.formats import optimade


def entry(name, atoms, **changed):
    symbols = atoms.get_chemical_symbols()
    attributes = {
        "lattice_vectors": atoms.cell.tolist(),
        "cartesian_site_positions": atoms.positions.tolist(),
        "species_at_sites": symbols,
        "species": [{"name": s, "chemical_symbols": [s], "concentration": [1.0]} for s in set(symbols)],
    }
    return {"id": name, "type": "structures", "attributes": attributes | changed}


SILVER, COPPER = entry("ag", bulk("Ag")), entry("cu", bulk("Cu"))
SALT_UNIT = entry(
    "salt",
    bulk("NaCl", "rocksalt", a=5.64, cubic=True)[:2],
    site_coordinate_span="asymmetric_unit",
    space_group_symmetry_operations_xyz=[op.triplet() for op in gemmi.SpaceGroup("Fm-3m").operations()],
)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        query = {key: values[0] for key, values in parse_qs(address.query).items()}
        reply = self.server.answer(address.path.removeprefix("/v1/structures").strip("/"), query)
        status, body = reply if isinstance(reply, tuple) else (200, reply)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *details):
        pass


@pytest.fixture
def server(isolated_settings, monkeypatch):
    """Its `answer(entry's ID, query)` gives the body, or a status and the body."""
    for name in ("all_proxy", "http_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        isolated_settings.write_text(f'[databases]\nown = "http://127.0.0.1:{running.server_port}"')
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def document(**source):
    return {"steps": [{"task": "structure", "database": "own", **source}]}


def planned(project, **source):
    return project.plan(document(**source)).steps[0].atoms


def serving(*entries):
    """Like a server that ignores the filter, and gives only the fields that are asked for."""

    def answer(name, query):
        fields = query["response_fields"].split(",")
        cut = {}
        for own in entries:
            cut[own["id"]] = own | {"attributes": {k: v for k, v in own["attributes"].items() if k in fields}}
        return {"data": cut[name] if name else list(cut.values())}

    return answer


def test_an_asymmetric_unit_is_expanded(project, server):
    server.answer = serving(SALT_UNIT)
    for source in ({"entry": "salt"}, {"formula": "NaCl"}):
        salt = planned(project, **source)
        assert (salt.composition, salt.volume) == ("Na4Cl4", pytest.approx(5.64**3))


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"space_group_symmetry_operations_xyz": None}, "not those of a whole cell"),
        ({"site_coordinate_span": "other"}, "not those of a whole cell"),
        ({"lattice_vectors": [[5, 0, 0], [0, 6, 0], [0, 0, 7]]}, "do not fit its cell"),
        ({"space_group_symmetry_operations_xyz": ["x,y,z", "y,z,x"]}, "group"),
        ({"space_group_symmetry_operations_xyz": 5}, "lacks"),
    ],
)
def test_a_part_of_a_cell_that_cannot_be_expanded_is_refused(project, server, changed, cause):
    server.answer = serving(SALT_UNIT | {"attributes": SALT_UNIT["attributes"] | changed})
    with pytest.raises(InputError, match=cause):
        planned(project, entry="salt")


def test_other_materials_than_were_searched_are_never_taken(project, server):
    server.answer = serving(COPPER)
    with pytest.raises(InputError, match=r"no entry for Ag.*such as Cu \(cu\)"):
        planned(project, formula="Ag")
    server.answer = lambda name, query: {"data": COPPER | {"id": "ag"} if name else [SILVER]}
    with pytest.raises(InputError, match="such as Cu"):
        planned(project, formula="Ag")
    server.answer = serving(COPPER, SILVER)
    assert planned(project, formula="Ag").formula == "Ag"


def test_a_server_that_filters_only_by_elements_and_knows_no_newer_field(project, server):
    one_to_three = bulk("Cu", cubic=True)
    one_to_three.symbols[0] = "Au"
    alloys = serving(entry("b2", bulk("CuAu", "cesiumchloride", a=3.1)), entry("l12", one_to_three))

    def answer(name, query):
        if "site_coordinate_span" in query["response_fields"]:
            return 400, {"errors": [{"detail": "unknown field"}]}
        if name or query["filter"] == 'elements HAS ALL "Au","Cu" AND nelements=2':
            return alloys(name, query)
        return 501, {"errors": [{"detail": "property is not supported"}]}

    server.answer = answer
    assert planned(project, formula="Cu3Au").composition == "Cu3Au"
    with pytest.raises(InputError, match=r'HTTP 501 \("property is not supported"\)\. Name an entry'):
        planned(project, formula="Ag")


@pytest.mark.parametrize("link", ["?page=2", "/v1/structures?page=2", {"href": "structures?page=2"}])
def test_a_relative_link_to_the_next_page(project, server, link):
    pages = [{"data": [SILVER], "links": {"next": link}}, {"data": [SILVER | {"id": "second"}]}]
    server.answer = lambda name, query: pages["page" in query]
    with pytest.raises(InputError, match=r"has 2 entries.*second"):
        planned(project, formula="Ag")


@pytest.mark.parametrize(
    "reply",
    [
        {"data": 5},
        {"data": [5]},
        {"meta": 5},
        {"data": [], "links": [1]},
        {"data": [], "links": {"next": 5}},
        {"data": [], "links": {"next": "http://["}},
        {"data": [], "links": {"next": "?page=2"}, "meta": {"request_delay": "long"}},
        {"data": [], "links": {"next": "?page=2"}, "meta": [1]},
        {"data": [{"id": "ag", "attributes": 5}]},
        {"data": {"id": "ag", "type": "structures", "attributes": {"species": 5}}},
        (500, {"errors": [5]}),
    ],
)
@pytest.mark.parametrize("source", [{"entry": "ag"}, {"formula": "Ag"}])
def test_a_malformed_reply_is_refused(project, server, reply, source):
    server.answer = lambda name, query: reply
    with pytest.raises(InputError, match=r"OPTIMADE's|no entry|lacks|HTTP 500"):
        planned(project, **source)


@pytest.mark.parametrize(
    ("scheme", "cause"), [("socks5", "cannot be reached"), ("socks4", "must start with")]
)
def test_a_socks_proxy_that_cannot_be_used(project, server, monkeypatch, scheme, cause):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(InputError, match=cause):
            planned(project, entry="ag")


def test_what_an_earlier_release_took_wrongly_is_recalled(project, server, as_old_release, monkeypatch):
    monkeypatch.setattr(optimade, "_expanded", lambda part, operations: part)
    monkeypatch.setattr(databases, "_may_be", lambda entry, wanted: True)
    for served, source, warning in (
        (SALT_UNIT, {"entry": "salt"}, "only a part of its cell"),
        (COPPER, {"formula": "silver"}, "and gave Cu"),
        (SILVER, {"formula": "silver"}, None),
    ):
        server.answer = serving(served)
        warnings = project.submit(document(**source)).wait().results[0].warnings
        recalled = [text for text in warnings if text.startswith("Recalled")]
        assert warning in recalled[0] if warning else not recalled
