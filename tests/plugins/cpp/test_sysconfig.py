import shutil
from pathlib import Path

import pytest

import oprack
from oprack import errors


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPRACK_CACHE_DIR", str(tmp_path))


def test_one_folder_has_every_header_and_is_mended():
    include = Path(oprack.sysconfig.get_include())
    shutil.rmtree(include / "tensorflow")
    assert oprack.sysconfig.get_compile_flags()[0] == f"-I{include}"
    for header in "tensorflow/core/framework/op_kernel.h", "third_party/eigen3/Eigen/Core", "oprack/tf/tensor.h":
        assert (include / header).is_file()
    assert oprack.sysconfig.get_link_flags()[0] == f"-L{oprack.sysconfig.get_lib()}"


def test_without_eigen_it_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("OPRACK_EIGEN_DIR", str(tmp_path))
    with pytest.raises(errors.NotFoundError, match="pip install cmeel-eigen"):
        oprack.sysconfig.get_include()
