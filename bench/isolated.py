"""Work in a process of its own, frozen between calls so that its idle threads cannot spin."""

import multiprocessing
import os
import signal
from multiprocessing.connection import Connection
from typing import Any, cast

from bench.runtime import Startup, Tensors, UnsupportedError


class Isolated:
    """A Runtime that passes its calls to a copy of `runtime` in a fresh process."""

    def __init__(self, runtime: object) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(theirs, runtime)
        )
        self._process.start()
        self.pid = cast(int, self._process.pid)
        theirs.close()

    def start(self) -> tuple[Startup, Tensors]:
        return cast(tuple[Startup, Tensors], self.call("start"))

    def latency(self, seconds: float) -> float:
        return cast(float, self.call("latency", seconds))

    def call(self, method: str, *args: object) -> Any:
        os.kill(self.pid, signal.SIGCONT)
        try:
            self._pipe.send((method, args))
            answer = self._pipe.recv()
        except (EOFError, ConnectionError) as error:
            raise UnsupportedError("its process died") from error
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if isinstance(answer, UnsupportedError):
            raise answer
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _serve(pipe: Connection, runtime: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent cleans up.
    for stream in 1, 2:  # Some libraries chatter.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    while True:
        method, args = pipe.recv()
        try:
            pipe.send(getattr(runtime, method)(*args))
        except Exception as error:  # Each library has exceptions of its own.
            pipe.send(UnsupportedError(" ".join(str(error).split())))
