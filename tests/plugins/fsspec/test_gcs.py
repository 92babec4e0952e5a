"""Requests saved and spent on gs://, and how its failures are reported."""

import random
import subprocess
import sys
import time

import aiohttp
import pytest
from gcsfs.core import GCSFileSystem
from gcsfs.retry import validate_response

import oprack
from oprack import errors, pack
from oprack_io._suite import read, write

gfile = oprack.io.gfile


@pytest.fixture
def other_client(emulator):
    return GCSFileSystem(token="anon", skip_instance_cache=True)


@pytest.fixture
def calls(monkeypatch):
    """The uploads, with their content, and the downloads that gcsfs makes."""
    seen = []
    request = GCSFileSystem._request

    async def recording(self, method, path, *args, **options):
        if "/upload/" in path:
            data = options["data"]  # Older versions of gcsfs send a file object.
            seen.append(data if isinstance(data, bytes) else data.getvalue())
        elif "/download/" in path:
            seen.append("download")
        return await request(self, method, path, *args, **options)

    monkeypatch.setattr(GCSFileSystem, "_request", recording)
    return seen


def new_filesystem(monkeypatch, **settings):
    for name, value in settings.items():
        monkeypatch.setenv(f"GCS_STAT_CACHE_{name}", str(value))
    return pack.provided("filesystem", "gs")("gs")


def test_small_reads_share_one_download(gcs_root, calls):
    write(f"{gcs_root}/f", bytes(range(256)) * 1000)
    with gfile.GFile(f"{gcs_root}/f", "rb") as file:
        assert [file.pread(offset, 1)[0] for offset in (0, 200_001, 70_000)] == [0, 200_001 % 256, 70_000 % 256]
    assert calls.count("download") == 1


def test_a_read_sees_what_another_client_added(gcs_root, other_client):
    write(f"{gcs_root}/f", "abc")
    with gfile.GFile(f"{gcs_root}/f") as file:
        assert file.read() == "abc"
        other_client.pipe_file(f"{gcs_root}/f", b"abcdef")
        file.seek(4)
        assert file.read() == "ef"


def test_the_stat_cache_expires(gcs_root, other_client, monkeypatch):
    filesystem, path = new_filesystem(monkeypatch, MAX_AGE=100), f"{gcs_root}/f"
    write(path, "a")
    filesystem.stat(path)
    other_client.pipe_file(path, b"ab")
    assert filesystem.stat(path).length == 1
    now = time.monotonic
    monkeypatch.setattr("oprack_fsspec.stat_cache.monotonic", lambda: now() + 101)
    assert filesystem.stat(path).length == 2


@pytest.mark.parametrize(
    ("settings", "lengths"), [({"MAX_ENTRIES": 2}, [1, 1, 2]), ({"MAX_ENTRIES": 0}, [2] * 3), ({"MAX_AGE": 0}, [2] * 3)]
)
def test_the_stat_cache_is_bounded(gcs_root, other_client, monkeypatch, settings, lengths):
    filesystem = new_filesystem(monkeypatch, **{"MAX_AGE": 100, **settings})
    paths = [f"{gcs_root}/{name}" for name in "abc"]
    for path in paths:
        other_client.pipe_file(path, b"1")
        filesystem.stat(path)
        other_client.pipe_file(path, b"22")
    assert [filesystem.stat(path).length for path in reversed(paths)] == lengths


def test_bad_settings_are_named(gcs_root, monkeypatch):
    with pytest.raises(errors.InvalidArgumentError, match="GCS_STAT_CACHE_MAX_AGE is 'soon'"):
        new_filesystem(monkeypatch, MAX_AGE="soon")
    monkeypatch.setenv("GCS_APPEND_MODE", "glue")
    with pytest.raises(errors.InvalidArgumentError, match="GCS_APPEND_MODE is 'glue'"):
        write(f"{gcs_root}/f", "a")


@pytest.mark.parametrize(("mode", "resent"), [("", True), ("compose", False)])
def test_appends_upload_everything_or_compose(gcs_root, calls, monkeypatch, mode, resent):
    monkeypatch.setenv("GCS_APPEND_MODE", mode)
    path = f"{gcs_root}/log"
    write(path, "overwritten")
    with gfile.GFile(path, "w") as file:
        file.write("<first>")
        file.flush()
        calls.clear()
        file.write("<second>")
    write(path, "<third>", "a")
    write(path, "", "a")
    assert any(call == "download" or b"<first>" in call for call in calls) == resent
    assert read(path) == b"<first><second><third>"
    assert gfile.listdir(gcs_root) == ["log"]


def test_an_append_whose_answer_is_lost_lands_once(gcs_root, monkeypatch):
    monkeypatch.setenv("GCS_APPEND_MODE", "compose")
    write(path := f"{gcs_root}/log", "one")
    request, used = GCSFileSystem._request, set()

    async def lose_the_answer(self, method, url, *arguments, **options):
        if not url.endswith("/compose"):
            return await request(self, method, url, *arguments, **options)
        if options["ifGenerationMatch"] in used:  # The emulator has no preconditions.
            raise FileExistsError
        used.add(options["ifGenerationMatch"])
        await request(self, method, url, *arguments, **options)
        raise RuntimeError("the answer was lost")

    monkeypatch.setattr(GCSFileSystem, "_request", lose_the_answer)
    file = gfile.GFile(path, "a")
    file.write("two")
    with pytest.raises(errors.UnknownError, match="was lost"):
        file.flush()
    with pytest.raises(errors.FailedPreconditionError):
        file.close()
    assert read(path) == b"onetwo"


def test_a_directory_without_a_marker_goes_with_its_last_file(gcs_root):
    write(f"{gcs_root}/implied/f", "a")
    assert gfile.isdir(f"{gcs_root}/implied")
    gfile.remove(f"{gcs_root}/implied/f")
    assert not gfile.exists(f"{gcs_root}/implied")


def test_a_missing_bucket_is_not_made(emulator):
    with pytest.raises(errors.NotFoundError, match="gs://absent"):
        gfile.makedirs("gs://absent/folder")


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        (400, errors.InvalidArgumentError),
        (401, errors.UnauthenticatedError),
        (403, errors.PermissionDeniedError),
        (404, errors.NotFoundError),
        (429, errors.UnavailableError),
        (502, errors.UnavailableError),
        (503, errors.UnavailableError),
        (aiohttp.ServerDisconnectedError(), errors.UnavailableError),
        (TimeoutError(), errors.DeadlineExceededError),
        (RuntimeError("odd"), errors.UnknownError),
    ],
)
def test_failures_get_their_status(gcs_root, monkeypatch, failure, expected):
    async def failing(self, method, path, *args, **options):
        if isinstance(failure, int):
            validate_response(failure, b"refused", path)
        raise failure

    monkeypatch.setattr(GCSFileSystem, "_request", failing)
    with pytest.raises(expected, match=f"{gcs_root}/f"):
        read(f"{gcs_root}/f")


def test_a_file_larger_than_the_buffer(gcs_root):
    content = random.Random(0).randbytes(6_000_000)
    write(f"{gcs_root}/f", content)
    with gfile.GFile(f"{gcs_root}/f", "rb") as file:
        assert b"".join(iter(lambda: file.read(1_000_001), b"")) == content
        assert file.pread(5, 5_000_000) == content[5:5_000_005]


def test_a_file_left_open_is_uploaded_at_exit(gcs_root):
    program = "import oprack, sys; file = oprack.io.gfile.GFile(sys.argv[1], 'w'); file.write('kept')"
    subprocess.run([sys.executable, "-c", program, f"{gcs_root}/f"], check=True, timeout=60)
    assert read(f"{gcs_root}/f") == b"kept"
