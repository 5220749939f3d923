"""Reading and making trial lists, and parting data into sets."""
