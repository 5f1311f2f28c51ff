"""The product's settings, on a home of their own."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from webapp.home import Home, InstallationRole

_home = Home(Path(tempfile.mkdtemp(prefix="wardround-test-")))
_home.create(InstallationRole.SITE)
atexit.register(shutil.rmtree, _home.path, ignore_errors=True)

with mock.patch.dict(os.environ, WARDROUND_HOME=str(_home.path), DATABASE_URL="", REDIS_URL=""):
    from webapp.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
