"""The plain classes that collect, learn and validate, and what builds and hosts them."""
