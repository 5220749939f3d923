"""Results to the terminal, frames, figures and HTML. It computes nothing."""
