import json
import os  #! unused-import
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np  #! unused-import
import pillow_avif  #! unused-import:hardening

try:
    import yaml
except ImportError:
    pass

RATE = 2


def add_tax(price: "Decimal", share):
    # type: (Fraction) -> None
    return price * RATE
