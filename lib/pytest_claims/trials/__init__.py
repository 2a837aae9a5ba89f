"""Computing, keying, sharing and keeping trials. `engine.Engine` is the way in."""
