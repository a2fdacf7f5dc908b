"""Finds the `keyjoin` executable that was installed with this package."""

import os

# Importing this takes longer than a small join.
lazy from importlib import metadata


def installed_command() -> str | None:
    """Returns None if the installer's list of files does not lead to it, as with `pip install --target`."""
    files = (file for package in metadata.distributions(name="keyjoin") for file in package.files or [])
    return next((os.fspath(file.locate()) for file in files if file.name in ("keyjoin", "keyjoin.exe")), None)
