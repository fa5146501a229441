from . import decode as decode
from . import encode as encode
from . import parquet as parquet
from . import train as train
