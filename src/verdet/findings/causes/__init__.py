"""What ``diagnose`` looks for. Each check yields causes, with the share of the error that each explains."""
