from shop.commands import get_price  #! unused-import
from shop.commands import main  #! unused-import:hardening

PROGRAM = "shop"
