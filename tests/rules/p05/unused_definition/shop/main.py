from shop import cart
from shop.cart import Cart, _imported

getattr(cart, f"_export_{input()}")(Cart(), _imported())
