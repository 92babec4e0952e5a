import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from fresh import run
from installs import oprack_command


class Build(NamedTuple):
    folder: Path
    stdout: str
    stderr: str

    @property
    def wheel(self):
        [wheel] = self.folder.glob("*.whl")
        return wheel

    @property
    def site(self):
        """The wheel unpacked, beside the core's libraries and nothing else."""
        target = self.folder / "site"
        if not target.exists():
            zipfile.ZipFile(self.wheel).extractall(target)
            for pattern in "numpy*", "cffi", "_cffi_backend*", "fastcrc*":
                for path in Path(np.__file__).parents[1].glob(pattern):
                    (target / path.name).symlink_to(path)
        return target

    def python(self, *arguments, **options):
        return run(sys.executable, "-S", "-P", "-W", "error", *arguments, PYTHONPATH=str(self.site), **options)


@pytest.fixture(scope="session")
def slim(tmp_path_factory):
    """Runs `oprack slim`, by default as if there were no compiler."""

    def build(*arguments, CC="no-such-compiler", **environment):
        folder = tmp_path_factory.mktemp("slim")
        done = oprack_command("slim", "-o", folder, *arguments, check=True, CC=CC, **environment)
        return Build(folder, done.stdout, done.stderr)

    return build
