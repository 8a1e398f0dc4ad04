"""Against the OPTIMADE consortium's reference server, on loopback."""

import json
import socket
import threading
import time
from datetime import UTC, datetime

import pytest
import uvicorn
from ase.build import bulk
from starlette.responses import Response

from atomatic_wf import InputError
from atomatic_wf.structures.io import optimade_service

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:optimade")


def entry(name, atoms, formula, **changed):
    symbols = atoms.get_chemical_symbols()
    return {
        "id": name,
        "last_modified": datetime(2020, 1, 1, tzinfo=UTC),
        "chemical_formula_reduced": formula,
        "nsites": len(atoms),
        "dimension_types": [1, 1, 1],
        "nperiodic_dimensions": 3,
        "lattice_vectors": atoms.cell.tolist(),
        "cartesian_site_positions": atoms.positions.tolist(),
        "species_at_sites": symbols,
        "species": [{"name": s, "chemical_symbols": [s], "concentration": [1.0]} for s in set(symbols)],
        "structure_features": [],
    } | changed


MIXED = [{"name": "Cu", "chemical_symbols": ["Cu", "Ni"], "concentration": [0.5, 0.5]}]
ENTRIES = [
    entry("mp-81", bulk("Au", a=4.17), "Au"),
    entry("mp-2534", bulk("GaAs", "zincblende", a=5.75), "AsGa"),
    entry("9000001", bulk("Cu"), "CuNi", species=MIXED, structure_features=["disorder"]),
    *(entry(f"mp-3{n}", bulk("Cu", a=3.6 + n / 100), "Cu") for n in range(4)),
    entry("mp-39", bulk("Cu", "bcc", a=2.9), "Cu"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its `state.mishaps` are what it answers to the next requests, or how long it then sleeps."""
    from optimade.server.config import ServerConfig
    from optimade.server.create_app import create_app

    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        logs = tmp_path_factory.mktemp("optimade")
        app = create_app(ServerConfig(insert_test_data=False, page_limit=2, base_url=address, log_dir=logs))
        app.state.entry_collections["structures"].insert(ENTRIES)
        app.state.address, app.state.mishaps = address, []

        @app.middleware("http")
        async def misbehave(request, call_next):
            mishap = app.state.mishaps.pop() if app.state.mishaps else 0
            if isinstance(mishap, Response):
                return mishap
            time.sleep(mishap)
            return await call_next(request)

        running = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        yield app.state
        running.should_exit = True
        thread.join()


@pytest.fixture(autouse=True)
def only_that_server(server, isolated_settings):
    server.mishaps.clear()
    isolated_settings.write_text(f'[databases]\nmp = "{server.address}"\ncod = "{server.address}/v1/"\n')


def fetched(project, **source):
    return project.submit({"steps": [{"task": "structure", **source}]}).wait().results[0]


def test_an_entry_is_kept_with_its_bytes_and_source(project, server, cli, tmp_path):
    flow = project.run("eos", "mp-81")
    assert flow.results[0].atoms.get_volume() == pytest.approx(4.17**3 / 4)
    assert f"{server.address}/v1/structures/mp-81" in flow.results[0].notes[0]
    server.mishaps.extend([Response(status_code=503)] * 9)
    cli("export", flow.id, "-o", "again.yaml", "--project", project.path)
    [kept] = tmp_path.glob("again_files/*/*.json")
    assert json.loads(kept.read_bytes())["data"]["id"] == "mp-81"
    assert project.submit(tmp_path / "again.yaml").wait().results[-1].summary == flow.results[-1].summary


def test_a_formula_gives_its_one_entry_or_lists_all_pages(project):
    assert fetched(project, formula="GaAs", database="mp").formula == "GaAs"
    with pytest.raises(InputError, match=r"5 entries.*mp-30 \(Fm-3m, 11.66 Å³/atom\).*mp-39 \(Im-3m"):
        fetched(project, formula="Cu", database="mp")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ({"entry": "mp-1"}, "has no entry 'mp-1'"),
        ({"formula": "Ag", "database": "mp"}, "no entry for Ag"),
        ({"entry": 9000001}, "disordered"),
        ({"entry": "../info", "database": "mp"}, "has no entry"),
        ({"entry": "x1"}, "Name its database"),
        ({"entry": "x1", "database": "http://127.0.0.1:1"}, "There is no database"),
    ],
)
def test_what_cannot_be_had_is_said(project, source, reason):
    with pytest.raises(InputError, match=reason):
        fetched(project, **source)
    assert not project.flows()


def test_a_busy_service_is_asked_again_when_it_says(project, server):
    server.mishaps.append(Response(status_code=429, headers={"Retry-After": "1"}))
    assert fetched(project, entry="mp-81").formula == "Au" and not server.mishaps


@pytest.mark.parametrize(
    ("mishap", "reason"),
    [
        (Response(status_code=429, headers={"Retry-After": "3600"}), "is busy"),
        (Response(status_code=503), "HTTP 503"),
        (Response("<html>"), "not OPTIMADE's"),
        (1.0, "did not answer within"),
    ],
)
def test_a_service_that_is_down_or_slow(project, server, monkeypatch, mishap, reason):
    if not isinstance(mishap, Response):  # on a busy machine, any reply may take that long
        monkeypatch.setattr(optimade_service, "PATIENCE_SECONDS", 0.7)
    server.mishaps.append(mishap)
    with pytest.raises(InputError, match=f"{reason}.*download the file"):
        fetched(project, entry="mp-81")
