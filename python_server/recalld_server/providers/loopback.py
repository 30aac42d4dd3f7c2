"""A proxy that the environment names can't reach this machine's loopback addresses."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return address.is_loopback or address.is_unspecified
