"""Images for other tools to open."""
