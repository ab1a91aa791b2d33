import hashlib
import io
import pickle
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from coopsim.analysis import DataUnavailable, human_matrix
from coopsim.analysis.dyadic import published
from coopsim.analysis.dyadic.published import ArrayUnpickler, checksums, fetch
from coopsim.analysis.dyadic.reproduce import reproduce

NAME = "matrix_human.txt"
MATRIX = "".join(f"{row / 10} " * 11 + "\n" for row in range(11)).encode()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback stand-in for the authors' repository. `asked` lists its requests."""
    folder, asked = tmp_path / "remote", []
    folder.mkdir()
    (folder / NAME).write_bytes(MATRIX)

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    http = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    http.folder, http.asked = folder, asked
    threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(published, "BASE_URL", f"http://127.0.0.1:{http.server_port}/")
    monkeypatch.setattr(published, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(published, "checksums", lambda: {NAME: hashlib.sha256(MATRIX).hexdigest()})
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("COOPSIM_DATA")
    yield http
    http.shutdown()
    http.server_close()


def test_downloads_once_and_reads_row_0_as_the_highest_s(server):
    assert (human_matrix().at[10, 5], human_matrix().at[0, 15]) == (0, 1)
    assert server.asked == [f"/{NAME}"]


def test_a_damaged_cache_is_downloaded_again(server):
    fetch(NAME).write_text("0.5")
    assert fetch(NAME).read_bytes() == MATRIX


def test_a_changed_download_is_refused(server, tmp_path):
    (server.folder / NAME).write_text("0.5")
    with pytest.raises(DataUnavailable, match="checksum"):
        human_matrix()
    assert not (tmp_path / "cache" / NAME).exists()


def test_a_failure_costs_once_even_across_processes_unless_we_insist(server):
    (server.folder / NAME).unlink()
    for _ in range(2):
        with pytest.raises(DataUnavailable, match="COOPSIM_DATA"):
            human_matrix()
        published._failed_at.clear()
    assert len(server.asked) == 1
    (server.folder / NAME).write_bytes(MATRIX)
    assert fetch(NAME, insist=True).read_bytes() == MATRIX


def test_coopsim_data_is_checked_and_never_backed_by_a_download(server, monkeypatch):
    monkeypatch.setenv("COOPSIM_DATA", str(server.folder))
    (server.folder / NAME).write_bytes(MATRIX.replace(b"\n", b"\r\n"))
    assert human_matrix().at[0, 5] == 1
    (server.folder / NAME).write_text("0.5")
    with pytest.raises(DataUnavailable, match="differs"):
        human_matrix()
    (server.folder / NAME).unlink()
    with pytest.raises(DataUnavailable, match="does not exist"):
        reproduce(server.folder / "out")
    assert not server.asked


def test_every_published_file_is_pinned(published):
    files = {p.relative_to(published).as_posix() for p in published.rglob("*") if p.is_file()}
    assert files == set(checksums())
    assert all(fetch(name).is_file() for name in files)


def test_the_unpickler_builds_arrays_and_nothing_else():
    array = ArrayUnpickler(io.BytesIO(pickle.dumps(np.arange(3.0), protocol=3))).load()
    assert array.tolist() == [0, 1, 2]
    with pytest.raises(pickle.UnpicklingError, match="print"):
        ArrayUnpickler(io.BytesIO(pickle.dumps(print))).load()
