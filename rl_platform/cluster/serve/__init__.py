"""A service's replicas, on Ray Serve wherever that leaves other applications as they are.

Requests never pass through Serve's own HTTP proxy. That proxy buffers a whole body before anyone
can check its token or size, answers some routes to all comers, and gives a cluster only one port.
"""
