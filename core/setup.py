"""Builds the C host with cffi. Without a compiler, oprack installs anyway and runs on NumPy."""

import os
import re
import sys
import sysconfig
from pathlib import Path

from cffi import FFI, recompiler
from setuptools import Extension, setup

MODULE = "oprack._native._host"
# The free-threaded build has no stable ABI.
WHEEL = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp311"}

# The parts of oprack.h that Python reads or fills. cffi checks them against the header.
ABI = """
typedef int32_t oprack_status;
typedef struct oprack_call oprack_call;
typedef struct { const char *data; int64_t size; } oprack_string;
typedef struct {
    void *data; const int64_t *shape; int64_t size; int32_t rank; int32_t type; int32_t device;
} oprack_tensor;
typedef struct {
    const char *name; int32_t kind; int32_t is_list; int64_t count; const int64_t *ints; const double *floats;
    const oprack_string *strings; const oprack_tensor *const *tensors;
} oprack_attr;
typedef void (*oprack_task)(void *, int64_t, int64_t, int32_t);
typedef struct {
    const char *name; void (*destroy)(void *); oprack_status (*save)(oprack_call *, const void *);
    void *(*restore)(oprack_call *, const char *, int64_t); int32_t is_concurrent;
} oprack_resource_type;
typedef struct {
    const char *op; const char *types; const char *features; const char *device; int32_t priority; uint32_t flags;
    oprack_status (*prepare)(oprack_call *); oprack_status (*run)(oprack_call *); void (*destroy)(oprack_call *);
    const char *signature; const char *doc; oprack_status (*shape)(oprack_call *);
    const char *default_types; const oprack_resource_type *resource; const void *context;
} oprack_kernel;
typedef struct { uint32_t abi_version; uint32_t row_count; ...; } oprack_library;
"""


def extensions(root: str) -> list[Extension]:
    """Describe the host. `root` is this folder, relative to the project being built."""
    host, include = Path(root, "host"), Path(root, "src/oprack/include")
    builder = FFI()
    builder.cdef(ABI + re.split(r"/\* cdef \w+ \*/", (host / "host.h").read_text())[1])
    glue = Path("build/_host.c")
    os.makedirs(glue.parent, exist_ok=True)
    recompiler.make_c_source(builder, MODULE, '#include "host.h"', str(glue))
    return [
        Extension(
            MODULE,
            [str(path) for path in (glue, *sorted(host.rglob("*.c")))],
            include_dirs=[str(host), str(include)],
            depends=[str(path) for path in (*sorted(host.glob("*.h")), include / "oprack.h")],
            extra_compile_args=["-std=c11", "-O2", "-g0", "-Wall", "-Wextra", "-fvisibility=hidden", "-pthread"],
            extra_link_args=["-pthread", "-Wl,-x"],
            libraries=["dl"] if sys.platform == "linux" else [],
            py_limited_api=bool(WHEEL),
            optional=True,
        )
    ]


if __name__ == "__main__":
    setup(ext_modules=extensions("."), options={"bdist_wheel": WHEEL})
