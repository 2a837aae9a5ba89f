"""Lets placeholders into the configurations of libraries that check the types of their values."""
