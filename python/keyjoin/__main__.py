"""`python -m keyjoin` runs the `keyjoin` command."""

import os
import sys

from keyjoin._command import installed_command

if __name__ == "__main__":
    os.execvp(installed_command() or "keyjoin", ["keyjoin", *sys.argv[1:]])
