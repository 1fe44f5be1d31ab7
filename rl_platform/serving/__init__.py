"""`rlp serve`: a policy or a router behind HTTP."""
