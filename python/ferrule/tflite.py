"""Ferrule inside LiteRT, tflite-runtime or TensorFlow Lite.

>>> interpreter = Interpreter("model.tflite", experimental_delegates=[ferrule.tflite.delegate()])
"""

import ctypes
from pathlib import Path

from ferrule._errors import ArgumentError
from ferrule._text import Option, c_string, settings

LIBRARY = str(Path(__file__).with_name("libferrule_delegate.so"))
"""The path for a host's own `load_delegate`, or for `--external_delegate_path`."""

_OnError = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


class Delegate:
    """What every host's `load_delegate` gives, without importing any of them."""

    _pointer: int | None = None

    def __init__(self, options: dict[str, str]) -> None:
        library = ctypes.CDLL(LIBRARY)
        self._destroy = library.tflite_plugin_destroy_delegate
        self._destroy.argtypes, self._destroy.restype = [ctypes.c_void_p], None
        create = library.tflite_plugin_create_delegate
        create.restype = ctypes.c_void_p

        texts = ctypes.c_char_p * len(options)
        errors: list[bytes] = []
        self._pointer = create(
            texts(*map(c_string, options)),
            texts(*map(c_string, options.values())),
            ctypes.c_size_t(len(options)),
            _OnError(errors.append),
        )
        if self._pointer is None:
            raise ArgumentError(errors[0].decode(errors="replace"))

    def __del__(self) -> None:
        if self._pointer is not None:
            self._destroy(self._pointer)

    def __reduce__(self) -> str:
        raise TypeError("a delegate cannot be copied or pickled")

    def _get_native_delegate_pointer(self) -> int | None:
        """The name by which interpreters ask."""
        return self._pointer


def delegate(**options: Option) -> Delegate:
    """For an interpreter's `experimental_delegates`. Several interpreters may share it.

    The options are a Session's own, and `enable_fp16`, `verbose` and `report`. Without `threads`,
    it takes the interpreter's `num_threads`.
    """
    return Delegate(settings(options))
