"""Calls to other machines and programs."""

from . import clients, scripts
from .definition import PASS

__all__ = ["PASS", "clients", "scripts"]
