"""A service's replicas on Ray Serve.

They are called through a handle, and Serve's own HTTP proxy is left off. That proxy buffers a whole
body before anyone can check its token or size, answers some routes to all comers, and gives a
cluster only one port.
"""
