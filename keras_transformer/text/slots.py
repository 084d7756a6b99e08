"""Stand-ins for text that must come through translation unchanged.

Each slot is one Unicode noncharacter with a piece of its own in every vocabulary, so a model can
learn to carry it to the right place. The search emits a slot at most as often as the source
holds it.
"""

VALUE_SLOTS = ("\ufde0", "\ufde1", "\ufde2", "\ufde3")  # a URL, an address, a placeholder, emoji
OPENING_SLOT = "\ufde4"  # a tag that starts a span
CLOSING_SLOT = "\ufde5"  # a tag that ends one
SLOTS = (*VALUE_SLOTS, OPENING_SLOT, CLOSING_SLOT)
