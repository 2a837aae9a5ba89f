"""Which trials are the same, what each depends on, and where their results are stored."""
