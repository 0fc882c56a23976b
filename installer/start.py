"""Set kitsview up if need be, then run it: python3 installer/start.py [ARGUMENTS]"""

import sys

import python_check

if __name__ == "__main__":
    python_check.require()
    import environment

    environment.hand_over("kitsview", sys.argv[1:])
