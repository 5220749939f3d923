"""The errors themselves: the worst trials, wrong labels, and the subjects who stand out."""
