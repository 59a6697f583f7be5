"""A laboratory: from its scanners' folders to orders, as its site.toml says."""
