"""What binutils say of a binary."""

import re

from . import synthetic
from .process import must


def symbols(binary):
    """Lists (name, address) of the code's symbols."""
    rows = (line.split(maxsplit=2) for line in must(["nm", "--defined-only", binary]).splitlines())
    return [(name, int(address, 16)) for address, kind, name in rows if kind in "tTwW"]


def address_of(binary, name):
    return dict(symbols(binary))[name]


def build_id(binary):
    found = re.search(r"Build ID: (\w+)", must(["readelf", "-n", binary]))
    return found and found[1]


def identity(binary, path=None):
    """The module as the shim would describe it now."""
    status, digits = binary.stat(), build_id(binary)
    values = dict(path=path or binary, size=status.st_size, mtime=status.st_mtime_ns)
    return synthetic.fields(
        "path build_id size mtime", dict(values, build_id=digits and bytes.fromhex(digits))
    )
