"""Risk and anomaly work: money, the gains table, and a second threshold."""
