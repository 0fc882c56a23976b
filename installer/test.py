"""Set the tests up if need be, then run them: python3 installer/test.py [PYTEST ARGUMENTS]"""

import sys

import python_check

if __name__ == "__main__":
    python_check.require()
    import environment

    environment.hand_over("pytest", environment.pytest_arguments(sys.argv[1:]), ["test"])
