import functools
import http.server
import io
import threading
import zipfile

import pytest

from fastcmb import datasets


@pytest.fixture
def server(tmp_path):
    """Serve a folder on loopback."""
    (folder := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield folder / "bank.zip", f"http://127.0.0.1:{httpd.server_port}/bank.zip"
        httpd.shutdown()


def test_the_campaign_is_seeded():
    assert datasets.make_campaign(99).equals(datasets.make_campaign(99))
    assert not datasets.make_campaign(99).equals(datasets.make_campaign(99, seed=1))


@pytest.mark.parametrize(
    ("name", "rows"), [("bank-additional-full", 41_188), ("bank-full", 45_211)]
)
def test_download_cache_and_data_folder(name, rows, real, server, tmp_path, monkeypatch):
    archive, url = server
    content, load = (
        real("bank+marketing.zip").read_bytes(),
        functools.partial(datasets.load_bank, name, cache=tmp_path, url=url),
    )
    local = load()  # from FASTCMB_DATA: the server has nothing yet
    monkeypatch.delenv("FASTCMB_DATA")
    archive.write_bytes(content)
    (tmp_path / f"{name}.csv").write_text("a damaged cache")
    assert load().equals(local) and len(local) == rows
    archive.unlink()
    assert load().equals(local)


def test_a_wrong_or_failed_download_is_not_kept(server, tmp_path, monkeypatch):
    monkeypatch.delenv("FASTCMB_DATA", raising=False)
    archive, url = server
    with pytest.raises(OSError, match="could not download"):
        datasets.load_bank(cache=tmp_path / "cache", url=url)
    with zipfile.ZipFile(inner := io.BytesIO(), "w") as file:
        file.writestr("bank-additional-full.csv", "a;y\n1;no\n")
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("bank-additional.zip", inner.getvalue())
    with pytest.raises(ValueError, match="checksum"):
        datasets.load_bank(cache=tmp_path / "cache", url=url)
    assert not (tmp_path / "cache").exists()
