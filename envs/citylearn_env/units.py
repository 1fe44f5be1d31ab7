"""Units, as the plain names of columns spell them."""

import re

_SMALL_COINS = r"c|ct|cts|cents?|centimes?|eurocents?|p|pence|rp|rappen|[oøö]re|gr"


def price_scale(name: str) -> float:
    """What turns a column's prices into whole units of currency per kWh."""
    in_coins = re.search(rf"(^|_)({_SMALL_COINS})(_(per_)?[km]wh?(_|$)|$)|_(cents|pence)_", name)
    return (0.01 if in_coins else 1.0) * (0.001 if "mwh" in name else 1.0)
