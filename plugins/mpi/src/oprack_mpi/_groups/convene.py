"""Finds the group that a call belongs to, and sees that its members have come for the same thing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from oprack import config, errors
from oprack.pack import Array, Ints, require
from oprack.pack.distribute import this_thread
from oprack.pack.runtime import Call
from oprack_mpi._groups import threads
from oprack_mpi._groups.group import Group
from oprack_mpi._job.current import current_job
from oprack_mpi._waiting import named, timeout_or_default

EVERYONE = -1  # As a group_size: all ranks of the job, or all components of the ParallelDevice.
SENDER = "sender: "  # Starts the intent of the member that sends a broadcast.


@contextmanager
def convene(call: Call, what: str, shape: Ints, *keys: Array) -> Iterator[tuple[Group, list[str]]]:
    """Give the group and its members' intents, once they agree. `keys` are group_size, group_key and instance_key."""
    group_size, group_key, instance_key = (key.item() for key in keys)
    timeout = timeout_or_default(call.attrs["timeout_seconds"])
    group = _find(call, group_size, group_key, instance_key, timeout)
    count = len(group.names) if group_size == EVERYONE else group_size
    intent = f"{what} of {call.attrs['T']}{list(shape)} among {count} with the keys {group_key}, {instance_key}"
    with group.meet(intent, timeout) as intents:
        if intents.count(intent) < len(intents):
            _require_agreement(group, intents)
        require(count == len(intents), f"group_size is {count}, but there are {len(intents)} {group.noun}s")
        yield group, intents


def _find(call: Call, group_size: int, group_key: int, instance_key: int, timeout: float) -> Group:
    job = current_job()
    if (component := this_thread.component) is not None:
        if job and group_size == EVERYONE:
            raise errors.UnimplementedError("a collective cannot span both a ParallelDevice's components and ranks")
        return threads.Threads("component", range(component.size), component.place, component.exchange)
    if group_size == 1 or (group_size == EVERYONE and not job):
        return threads.alone()
    if job:
        from oprack_mpi._groups import ranks

        job.require_own_process()
        require(group_size <= job.size, f"group_size is {group_size}, but the job has {job.size} ranks")
        return ranks.of_job(job, job.size if group_size == EVERYONE else group_size, group_key, timeout)
    devices = len(config.list_logical_devices())
    require(
        group_size <= devices,
        f"group_size is {group_size}, but there is one process with {devices} logical device{'s' * (devices > 1)}; "
        "start more processes with mpiexec, or see config.set_logical_device_configuration",
    )
    return threads.of_devices(call.placement.device or "CPU:0", group_size, (group_key, instance_key), timeout)


def _require_agreement(group: Group, intents: list[str]) -> None:
    members: dict[str, list[object]] = {}
    for name, intent in zip(group.names, intents):
        members.setdefault(intent.removeprefix(SENDER), []).append(name)
    views = "; ".join(f"{named(group.noun, names)}: {intent}" for intent, names in members.items())
    require(len(members) == 1, f"the {group.noun}s disagree. {views}")
