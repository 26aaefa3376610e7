import shop.signals
from shop import signals
from shop import tax
from shop.signals import log_save  #! unused-import:hardening
from shop.tax import Path
from shop.tax import add_tax  #! unused-import

print(Path, tax.json)
