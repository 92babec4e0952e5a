from tempfile import TemporaryDirectory

import setuptools

import oprack

# Only the build needs oprack's headers. The library links against nothing of oprack's.
kernels = setuptools.Extension(
    "soft_clip.kernels",
    sources=["src/soft_clip/kernels.cc"],
    extra_compile_args=[*oprack.sysconfig.get_compile_flags(), "-O2", "-g0"],
    extra_link_args=oprack.sysconfig.get_link_flags(),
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
