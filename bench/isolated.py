"""A peer in a process of its own, frozen between calls so that its idle threads cannot spin."""

import multiprocessing
import os
import signal
from multiprocessing.connection import Connection
from pathlib import Path
from typing import cast

from bench.peers import Peer
from bench.runtime import Tensors, UnsupportedError


class Isolated:
    def __init__(self, peer: type[Peer], model: Path, inputs: Tensors, threads: int) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(theirs, peer, model, inputs, threads)
        )
        self._process.start()
        self.pid = cast(int, self._process.pid)
        theirs.close()

    def outputs(self) -> Tensors:
        return cast(Tensors, self._call("outputs"))

    def latency(self, seconds: float) -> float:
        return cast(float, self._call("latency", seconds))

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _call(self, method: str, *args: object) -> object:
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


def _serve(pipe: Connection, peer: type[Peer], model: Path, inputs: Tensors, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent cleans up.
    runtime = None
    while True:
        method, args = pipe.recv()
        try:
            runtime = runtime or peer(model, inputs, threads)
            pipe.send(getattr(runtime, method)(*args))
        except Exception as error:  # Each library has exceptions of its own.
            pipe.send(UnsupportedError(" ".join(str(error).split())))
