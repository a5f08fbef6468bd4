"""GenNet's three networks and their layers. The package above trains them."""
