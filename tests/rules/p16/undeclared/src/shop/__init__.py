import contextlib
import typing as t

import flask
import redis  #! undeclared
import werkzeug  #! undeclared:hardening
from PIL import Image

from .api import views

if t.TYPE_CHECKING:
    import pandas

try:
    import ujson
except ImportError:
    ujson = None

with contextlib.suppress(ImportError):
    import orjson


def plot():
    import matplotlib  #! undeclared:hardening
