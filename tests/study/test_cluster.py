import os
import socket
from functools import partial
from pathlib import Path

import psutil
import pytest

from napari_cest.data.errors import CestError
from napari_cest.data.progress import thread_count
from napari_cest.study.cluster import connect, run_tasks


@pytest.fixture(scope="module")
def client():
    with connect(workers=2) as client:
        yield client


def run(client, *tasks):
    return dict(run_tasks(client, tasks, on_wait=lambda threads: None))


def test_it_listens_on_loopback_only_with_tls_and_no_dashboard(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    listening = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    assert client.scheduler.address.startswith("tls://")
    assert client.cluster.scheduler.http_application.applications == []


def test_workers_share_the_cores(client):
    assert run(client, thread_count) == {0: max(1, thread_count() // 2)}


def test_a_lost_worker_costs_no_other_result(client, tmp_path):
    def crash_once(mark=str(tmp_path / "mark")):
        if not Path(mark).exists():
            Path(mark).touch()
            os._exit(1)
        return "second try"

    found = run(client, partial(pow, 2, 3), lambda: os._exit(1), crash_once, partial(pow, 2, 4))
    assert "worker was lost" in str(found.pop(1))
    assert found == {0: 8, 2: "second try", 3: 16}


def test_an_absent_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr("napari_cest.study.cluster._CONNECT_S", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(CestError, match="Cannot reach"), connect(workers=1, scheduler=address):
            pass
