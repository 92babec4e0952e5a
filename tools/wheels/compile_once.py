"""`compile_once.py COMPILER ARGUMENT...` reuses objects, since CI and the wheels build the same C several times."""

import hashlib
import os
import shutil
import subprocess
import sys

from common import CACHE


def main(*command: str) -> int:
    if "-c" not in command:
        return subprocess.run(command).returncode
    at = command.index("-o")
    output, rest = command[at + 1], [*command[:at], *command[at + 2 :]]
    expanded = subprocess.run([*rest, "-E", "-P"], capture_output=True).stdout
    version = subprocess.run([command[0], "--version"], capture_output=True).stdout
    flags = " ".join(word for word in rest if word.startswith("-") and not word.startswith("-I"))
    kept = CACHE / "objects" / hashlib.sha256(version + flags.encode() + expanded).hexdigest()
    if kept.exists():
        shutil.copyfile(kept, output)
        return 0
    status = subprocess.run(command).returncode
    if status == 0:
        kept.parent.mkdir(parents=True, exist_ok=True)
        os.replace(shutil.copyfile(output, kept.with_suffix(f".{os.getpid()}")), kept)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
