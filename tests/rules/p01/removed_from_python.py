import collections
import imp  #! removed-from-python:hardening

BASE = collections.Mapping  #! removed-from-python
try:
    from collections import Iterable
except ImportError:
    from collections.abc import Iterable
