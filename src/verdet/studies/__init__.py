"""One module for each question. Each returns a frozen result."""
