"""The search for a good dual point. Nothing here is trusted: it only has to be lucky."""
