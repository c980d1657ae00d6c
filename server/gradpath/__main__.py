import os
import sys

if __name__ == "__main__":
    # `-m` puts the working folder first, where the user's `random.py` would be run in place of Python's.
    if sys.path[0] == os.getcwd() != os.path.dirname(os.path.dirname(__file__)):
        del sys.path[0]
    from gradpath.cli import main

    sys.exit(main())
