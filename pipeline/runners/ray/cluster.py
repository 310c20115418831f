"""Reaching a Ray cluster, or starting one that keeps to this machine."""

import logging
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from unittest.mock import patch

from resight.configs import ResightError
from resight.configs.schema import Device

LOCAL = "local"
CORES = 4  # for a worker, at most; a network gains little from more
CONNECT_TIMEOUT_SECONDS = 10.0  # that a cluster's head has to answer
RETRIES = 5  # of a chunk whose worker has died
CHECKED_RAY = "2.61"  # the release whose private parts `loopback_only` was read against

_CLUSTER_SWITCH = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A caller who has already called `ray.init` keeps that connection."""
    if not find_spec("ray"):
        raise ResightError("running on a cluster needs Ray: pip install 'resight[ray]'")
    import ray

    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        if address == LOCAL:
            stack.enter_context(loopback_only())
        stack.callback(ray.shutdown)
        try:
            _check_reachable(address)
            ray.init(
                address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR
            )
        except (OSError, OverflowError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise ResightError(
                f"cannot use the Ray cluster at {address} ({cause}); check it, or give `{LOCAL}`"
            ) from None
        yield


@contextmanager
def loopback_only() -> Iterator[None]:
    """Nodes started within listen on loopback alone, report nothing and write no settings.

    With the dashboard off, Ray's API server holds only the usage reporter. Even when reporting is
    off too, that asks the clouds' metadata services where it runs. So it is not started.
    """
    _check_ray()
    from ray._private import node, ray_constants

    environment = {
        "RAY_USAGE_STATS_ENABLED": "0",
        _CLUSTER_SWITCH: "0",  # on any system, this means loopback only
        "RAY_AUTH_TOKEN": secrets.token_hex(),  # or Ray may make one, and keep it in ~/.ray
    }
    with (
        patch.dict(os.environ, environment),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server"),
    ):
        yield


def _check_ray() -> None:
    """Refuse a Ray that the patches might not hold, since it could listen and report unasked."""
    import ray

    if not (ray.__version__.startswith(f"{CHECKED_RAY}.") and _has_patched_parts()):
        raise ResightError(
            f"this Ray ({ray.__version__}) might not keep a `{LOCAL}` cluster to this machine: "
            f"pip install 'ray=={CHECKED_RAY}.*', or give a cluster's address"
        )


def _has_patched_parts() -> bool:
    """Whether they exist, and the code that they are meant to steer still names them."""
    try:
        from ray._private import node, ray_constants, services

        return (
            isinstance(ray_constants.ENABLE_RAY_CLUSTER, bool)
            and ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR == _CLUSTER_SWITCH
            and "ENABLE_RAY_CLUSTER" in services.get_node_ip_address.__code__.co_names
            and callable(node.Node.start_api_server)
            and "start_api_server" in node.Node.start_head_processes.__code__.co_names
        )
    except ImportError, AttributeError:
        return False


def _check_reachable(address: str) -> None:
    """Ray itself would try a wrong address for minutes."""
    host, _, port = address.rpartition("://")[2].rpartition(":")
    if host:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_TIMEOUT_SECONDS).close()


def worker_shape(device: Device) -> tuple[dict[str, float], int]:
    """What a task asks of Ray, and how many such tasks the cluster can now run at once."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    with_gpus = [node for node in nodes if node.get("GPU")]
    if with_gpus and device != "cpu":
        shares = [node.get("CPU", 0) // node["GPU"] for node in with_gpus]
        gpus = sum(node["GPU"] for node in with_gpus)
        return {"num_cpus": max(1, min(CORES, *shares)), "num_gpus": 1}, int(gpus)
    sizes = [node["CPU"] for node in nodes if node.get("CPU")] or [1]
    cores = min(CORES, *sizes)
    return {"num_cpus": cores}, int(sum(size // cores for size in sizes))
