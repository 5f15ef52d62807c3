"""The same as `brigade train`."""

import sys

from meta_agent.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
