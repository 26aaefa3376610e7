from shop import speedups, tax

from .codes import OK
from .compat import Widget
from .tax import RATE, RATES  #! not-in-module

try:
    from .tax import DISCOUNT
except ImportError:
    DISCOUNT = 0

print(tax.TABLE, tax.compute_total)  #! not-in-module
