"""`oprack exec`."""

from __future__ import annotations

import os
import sys

from oprack import errors
from oprack.pack import provide
from oprack_tensorflow.importer import pass_on

_USAGE = "usage: oprack exec [-h] (SCRIPT | -m MODULE | -c CODE) [ARGS ...]"


@provide("command", "exec")
def main(argv: list[str]) -> int:
    """Run a Python program, and its child processes, with `import tensorflow` giving oprack."""
    first = argv[0] if argv else ""
    if first in ("-h", "--help"):
        print(f"{_USAGE}\n\n{main.__doc__} The program gets all of ARGS.")
        return 0
    is_complete = len(argv) > 1 if first in ("-m", "-c") else first and (first == "-" or not first.startswith("-"))
    if not is_complete:
        print(f"{_USAGE}\noprack exec: name a script or a module; what follows it is the program's", file=sys.stderr)
        return 2
    if not first.startswith("-") and not os.path.exists(first):
        raise errors.NotFoundError(f"there is no file {first!r}; to run a module, use -m")
    environment = dict(os.environ)
    pass_on(environment)
    # A new Python gives the program its own `__main__`, signals and exit status, exactly as `python` would.
    os.execve(sys.executable, [sys.executable, *argv], environment)
