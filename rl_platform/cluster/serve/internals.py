"""What we need of Ray Serve that it has no public interface for. Check on each upgrade of Ray."""

import ray
from ray._common.network_utils import build_address
from ray._common.tls_utils import add_port_to_grpc_server
from ray.serve._private import replica


def bind_replica_to_its_node() -> None:
    """Bind a replica's gRPC port to its node's address. Serve would bind every interface."""
    address = build_address(ray.util.get_node_ip_address(), 0)
    replica.add_port_to_grpc_server = lambda server, _: add_port_to_grpc_server(server, address)
