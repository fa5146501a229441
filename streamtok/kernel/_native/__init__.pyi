from . import decode as decode
from . import encode as encode
from . import parquet as parquet
from . import read as read
from . import train as train

def use_portable(only: bool, /) -> None: ...
