from enum import Enum

from . import decode as decode
from . import encode as encode
from . import hashes as hashes
from . import overlap as overlap
from . import parquet as parquet
from . import read as read
from . import train as train

class Isa(Enum):
    PORTABLE = 0
    NEON = 1
    AVX2 = 2
    AVX512 = 3

def best_isa() -> Isa: ...
def limit_isa(limit: Isa, /) -> Isa: ...
