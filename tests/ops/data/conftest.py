import threading
import time

import numpy as np
import pytest

import oprack


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


@pytest.fixture
def eventually():
    return wait_until


@pytest.fixture
def workers():
    """Counts the threads that the test has started, and sees that none outlives it."""
    before = set(threading.enumerate())

    def count():
        return len(set(threading.enumerate()) - before)

    yield count
    wait_until(lambda: not count())


@pytest.fixture
def outcomes():
    """Lists a pass as plain values, with the class of each error in its place."""

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, oprack.SparseTensor):
            value = value.indices, value.values, value.dense_shape
        if isinstance(value, tuple):
            return tuple(map(plain, value))
        if isinstance(value, oprack.data.Dataset):
            return walk(value)
        return value.to_list() if isinstance(value, oprack.RaggedTensor) else np.asarray(value).tolist()

    def walk(elements, limit=1000):
        iterator, found = iter(elements), []
        while len(found) < limit:
            try:
                found.append(plain(next(iterator)))
            except StopIteration:
                break
            except oprack.errors.OpError as error:
                found.append(type(error))
        return found

    return walk
