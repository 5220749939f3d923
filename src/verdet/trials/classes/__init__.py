"""Which class each row is of, and which class a system decided on."""
