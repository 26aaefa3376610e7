# The phrases that mark an item as sold out.
PHRASES = [
    "produkt ausverkauft",
]
