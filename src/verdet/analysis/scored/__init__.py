"""``ScoredTrials``, and each place where they can be held."""
