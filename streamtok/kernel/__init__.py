"""The compiled kernel: the loops that touch every byte."""

from importlib.util import find_spec

# Without a build, the folder of type stubs is found instead, as a package with no origin.
_spec = find_spec("._native", __name__)
AVAILABLE = _spec is not None and _spec.origin is not None
