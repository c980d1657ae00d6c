"""What starts a function in another process or thread, or from the command line."""

from typing import Any


def spawn(fn: Any, args: Any = (), nprocs: Any = 1, *_: Any, **__: Any) -> None:
    fn(hash(nprocs), *args)  # The rank is some number.


def launch(function: Any, args: Any = (), *_: Any, **__: Any) -> None:
    function(*args)


def run(main: Any, *_: Any, **__: Any) -> None:
    main()


class Process:
    def __init__(self, group: Any = None, target: Any = None, name: Any = None, args: Any = (), **more: Any) -> None:
        self.target, self.args, self.kwargs = target, args, more.get("kwargs", {})

    def start(self) -> None:
        self.run()

    def run(self) -> None:
        self.target(*self.args, **self.kwargs)

    def join(self, *_: Any) -> None: ...
