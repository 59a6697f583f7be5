"""The routes by which an order leaves: a message format and its transport."""
