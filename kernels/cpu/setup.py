"""Builds the kernel library. The root bundle uses `extensions` and `BuildInParallel` too."""

import json
import os
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Beside those of the recipe, which `oprack slim` reads too. Python's own flags ask for -fwrapv, which slows down loops.
FLAGS = ["-g0", "-Wall", "-Wextra", "-fno-wrapv"]
# The free-threaded build has no stable ABI.
WHEEL = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp311"}


def extensions(root: str) -> list[Extension]:
    """The kernel library, given the path of this folder relative to the working directory."""
    folder = Path(root, "src", "oprack_cpu", "csrc")
    recipe = json.loads(folder.with_name("kernels.recipe.json").read_text())
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    library = Extension(
        "oprack_cpu.kernels",
        sources=[path.as_posix() for path in files if path.suffix == ".c"],
        depends=[path.as_posix() for path in files if path.suffix != ".c"],
        libraries=recipe["libraries"],
        extra_compile_args=[*recipe["flags"], *FLAGS],
        optional=True,
        py_limited_api=True,
    )
    return [library]


class BuildInParallel(build_ext):
    """Compiles the instruction sets side by side. The option of setuptools only does that for whole extensions."""

    def build_extensions(self) -> None:
        compile_files = self.compiler.compile

        def compile_in_parallel(sources: list[str], **options: object) -> list[str]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(lambda source: compile_files([source], **options)[0], sources))

        self.compiler.compile = compile_in_parallel
        super().build_extensions()


if __name__ == "__main__":
    setup(ext_modules=extensions("."), cmdclass={"build_ext": BuildInParallel}, options={"bdist_wheel": WHEEL})
