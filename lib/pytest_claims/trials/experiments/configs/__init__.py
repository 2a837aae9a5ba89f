"""Lets placeholders into the configurations of libraries that check the types of their values.

A user may write `Config(seed=SEED)`, and such a library would refuse `SEED` as no number. Each
module here makes room for it in one library: `omegaconf_nodes` and `pydantic_fields`. Neither
imports its library. `placeholders` calls them once it finds itself in that library's hands.
"""
