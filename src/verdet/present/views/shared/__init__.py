"""What the views of several studies have in common."""
