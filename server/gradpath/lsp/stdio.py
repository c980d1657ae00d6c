"""Running the server on standard input and output."""

from __future__ import annotations

import io
import logging
import os
import signal
import sys
from typing import NoReturn

from gradpath.lsp.features import register_all
from gradpath.lsp.server import Server
from gradpath.lsp.wire.decoding import HeaderReader

_SWITCH_SECONDS = 0.0005
"""While the background thread runs, a keystroke waits this long after each call to the system. The default is 5 ms."""


def serve() -> NoReturn:
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s", level=logging.WARNING)
    # Editors cancel requests that have just been answered all the time, and pygls warns of each.
    logging.getLogger("pygls").setLevel(logging.ERROR)
    # The protocol gets streams of its own, so that no stray `print` or child process can corrupt it.
    reader, writer = HeaderReader(io.FileIO(os.dup(0))), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    sys.setswitchinterval(_SWITCH_SECONDS)
    server = Server()
    register_all(server)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: server.exit())
    try:
        server.start_io(reader, writer)
    except Exception:
        logging.exception("The connection failed")
    server.exit()
