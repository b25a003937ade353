"""Whether a secret that is sent to a host stays on this machine."""

import ipaddress


def is_loopback(host: str) -> bool:
    """By its spelling alone. No name is looked up."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
