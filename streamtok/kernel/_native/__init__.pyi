from . import decode as decode
from . import encode as encode
from . import train as train
