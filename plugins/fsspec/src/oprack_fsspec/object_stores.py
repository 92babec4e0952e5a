"""Amazon S3 and Google Cloud Storage, where a directory is only a prefix of object names."""

from __future__ import annotations

import errno
import functools
import os
from typing import Any

from oprack import errors
from oprack.pack import provide
from oprack.pack.process import raise_if_signal

from .files import StagedWriter
from .filesystem import FsspecFileSystem, os_error


@provide("filesystem", "s3")
class ObjectStore(FsspecFileSystem):
    """An empty directory is an empty object whose name ends in a slash. Buckets are never made or removed."""

    def mkdir(self, path: str) -> None:
        with self._changing(path) as (backend, name):
            if "/" not in name.strip("/"):
                raise errors.NotFoundError(f"{path}: no such bucket")
            backend.pipe_file(name.rstrip("/") + "/", b"")

    def rmdir(self, path: str) -> None:
        if self.listdir(path):
            raise os_error(errno.ENOTEMPTY)
        with self._changing(path) as (backend, name):
            if "/" in name.strip("/"):
                backend.rm_file(name.rstrip("/") + "/")


@provide("filesystem", "gs")
class GoogleCloudStorage(ObjectStore):
    def open_write(self, path: str, append: bool) -> StagedWriter:
        mode = os.environ.get("GCS_APPEND_MODE", "")
        if mode not in ("", "compose"):
            raise errors.InvalidArgumentError(f"GCS_APPEND_MODE is {mode!r}; set it to 'compose' or leave it unset")
        if not mode:
            return super().open_write(path, append)
        extend = _Composer(self, path)
        continues = self._file_to_replace(path) is not None and append
        return StagedWriter(extend if continues else functools.partial(self._upload, path), extend)

    def _connect(self, path: str) -> Any:
        try:
            from gcsfs.core import GCSFileSystem  # type: ignore[import-untyped]
        except ImportError as error:
            raise errors.UnimplementedError(f"{path}: gs:// needs gcsfs: pip install 'oprack[fsspec]'") from error
        # This class speaks only the JSON API; gcsfs's default one also calls gRPC services, which emulators lack.
        emulator = os.environ.get("STORAGE_EMULATOR_HOST", "default") or "default"
        return GCSFileSystem() if emulator == "default" else GCSFileSystem(token="anon")


class _Composer:
    """Appends by uploading only the new bytes, and having the server join them to the object.

    A request may take effect although its answer is lost. So every try at one append, gcsfs's or the caller's, is for
    the generation of the object that the first try saw, and the server refuses it once that has changed.
    """

    def __init__(self, store: GoogleCloudStorage, path: str) -> None:
        self._store, self._path = store, path
        self._generation: str | None = None

    def __call__(self, local_path: str) -> None:
        if not os.path.getsize(local_path):
            return
        suffix = f".tmpcompose{os.urandom(8).hex()}"
        self._store._upload(self._path + suffix, local_path)
        with self._store._changing(self._path) as (backend, name):
            bucket, _, key = name.partition("/")
            request = {"sourceObjects": [{"name": key}, {"name": key + suffix}], "destination": {"name": key}}
            try:
                self._generation = self._generation or backend.info(name)["generation"]
                backend.call("POST", "b/{}/o/{}/compose", bucket, key, ifGenerationMatch=self._generation, json=request)
                self._generation = None
            except FileExistsError:  # gcsfs's way to say 412.
                raise errors.FailedPreconditionError(
                    f"{self._path} changed during an append, which may or may not have landed"
                ) from None
            finally:
                try:
                    backend.rm_file(name + suffix)
                except Exception as error:  # Failing here would make the caller append twice.
                    raise_if_signal(error)
