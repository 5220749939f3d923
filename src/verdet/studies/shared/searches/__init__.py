"""What a 1:N study measures, from each kind of input."""
