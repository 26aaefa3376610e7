import shop.tax  #! missing-module
import toolkit

try:
    import shop.local
except ImportError:
    pass
