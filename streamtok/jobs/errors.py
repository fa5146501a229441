"""The error of a job that was stopped by its surroundings, and not by its input."""

from ..errors import StreamtokError

RESUME = "Finished shards are kept: run the same command again to go on"


class JobError(StreamtokError):
    """A worker died, storage failed, or another run is in the way."""
