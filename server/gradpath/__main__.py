import os
import sys

if __name__ == "__main__":
    # `-m` puts the working folder first, where the user's `random.py` would be run in place of Python's.
    home = os.path.dirname(os.path.dirname(__file__))
    if os.path.isdir(sys.path[0]) and os.path.samefile(sys.path[0], os.curdir) and sys.path[0] != home:
        del sys.path[0]
    from gradpath.cli import main

    sys.exit(main())
