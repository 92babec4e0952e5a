"""Ways for a save to fail: a kill at any step, and a disk that is really full."""

import itertools
import os
import shutil
import signal
import sys

import pytest
from fresh import run

CHANGES_FILES = {
    "open", "write", "flush", "fsync", "rename", "replace", "link", "symlink", "remove", "unlink", "mkdir", "rmdir",
}  # fmt: skip


def survives(save, calls, changes=CHANGES_FILES):
    """Save in a child process, which gets SIGKILL just before its `calls`-th change to a file."""
    if (child := os.fork()) == 0:
        count = itertools.count()

        def watch(frame, event, function):
            if event == "c_call" and function.__name__ in changes and next(count) == calls:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.setprofile(watch)
            save()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code == 0


def on_a_small_disk(folder, size="64k"):
    """Return the start of a command under which `folder` is a private tmpfs, or skip the test."""
    mounted = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size={size} none "$0" && exec "$@"', folder]
    if not shutil.which("unshare") or run(*mounted, "true", check=False).returncode:
        pytest.skip("a private tmpfs cannot be mounted here")
    return mounted
