"""One exception for each status of the C API."""


class Error(Exception):
    """Any failure that Ferrule reports."""


class ArgumentError(Error, ValueError):
    """A wrong input name, shape, dtype or option."""


class FileError(Error, OSError):
    """A file cannot be read."""


class ModelError(Error):
    """The model is malformed, past a limit, or fails on this input."""


class UnsupportedError(Error):
    """The model uses something that Ferrule lacks."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class ResourceError(Error, OSError):
    """The system refused threads, their CPUs, or locked memory."""


_BY_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: FileError,
    3: ModelError,
    4: UnsupportedError,
    5: OutOfMemoryError,
    6: ResourceError,
}


def type_of(status: int) -> type[Error]:
    return _BY_STATUS.get(status, Error)
