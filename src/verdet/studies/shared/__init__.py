"""What the studies share: a call, its inputs and its steps."""
