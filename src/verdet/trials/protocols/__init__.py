"""Making trial lists, and parting data into sets."""
