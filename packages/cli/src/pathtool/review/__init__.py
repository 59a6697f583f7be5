"""Review in the browser: look at results, record grades, and export them for training."""
