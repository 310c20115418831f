"""A real Ray cluster of two nodes, on loopback."""

import os
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from unittest.mock import patch

from resight.pipeline.runners.ray.cluster import loopback_only


@contextmanager
def two_nodes():
    """Each has one core. Yields the cluster, which this process is not yet connected to."""
    from ray.cluster_utils import Cluster

    with (
        TemporaryDirectory(prefix="ray") as folder,  # short, since it holds sockets
        patch.dict(os.environ, RAY_TMPDIR=folder),
        loopback_only(),
    ):
        cluster = Cluster(shutdown_at_exit=False)
        try:
            for _ in range(2):
                cluster.add_node(num_cpus=1, include_dashboard=False)
            yield cluster
        finally:
            cluster.shutdown()
