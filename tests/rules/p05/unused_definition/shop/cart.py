from enum import Enum

from django.views import View

_LIMIT = 3  #! unused-definition
_USED: int = 4


class _CartError(Exception):  #! unused-definition
    pass


def _compute_total(prices):  #! unused-definition
    """Like `_compute_total` elsewhere."""
    return sum(prices)


def compute_discount(prices):  #! unused-definition:hardening
    return _USED


def _scale(prices):
    return prices


def _imported():
    return 1


def _export_csv():
    return 1


def documented_function():
    return 1


class _Level(Enum):
    LOW = 1

    @classmethod
    def _missing_(cls, value):
        return cls(1)


class Mixin:
    def get_queryset(self):
        return []


class CartView(Mixin, View):
    def _hook(self):
        return 1


class Cart:
    def __init__(self):
        self._count = 0  #! unused-definition:hardening

    def _clear(self):  #! unused-definition
        return list(_Level)
