"""Reads a server's Prometheus metrics."""

import re
from urllib.request import ProxyHandler, build_opener


def read_metric(address, name):
    """The value of `recalld_<name>`, where a name may end in its labels."""
    with build_opener(ProxyHandler({})).open(f"http://{address}/metrics", timeout=30) as reply:
        return float(re.search(rf"(?m)^recalld_{re.escape(name)} (\S+)", reply.read().decode())[1])
