"""The same as `brigade test`."""

import sys

from meta_agent.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
