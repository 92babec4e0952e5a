from glob import glob
from tempfile import TemporaryDirectory

import setuptools

# A plain shared library: it needs neither Python's headers nor oprack to build.
kernels = setuptools.Extension(
    "vocabulary.kernels",
    sources=sorted(glob("src/vocabulary/*.cc")),
    libraries=["m"],
    extra_compile_args=["-std=c++17", "-O3", "-Wall", "-Wextra", "-fvisibility=hidden"],
    py_limited_api=True,
)

# Building in a fresh folder keeps files of an earlier build out of the wheel.
with TemporaryDirectory() as folder:
    setuptools.setup(
        ext_modules=[kernels],
        options={
            "build": {"build_base": folder},
            "bdist_wheel": {"py_limited_api": "cp311"},
        },
    )
