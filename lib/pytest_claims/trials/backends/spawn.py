from pytest_claims.trials.backends.new_interpreter import NewInterpreter  # BRIDGE

Spawn = NewInterpreter  # BRIDGE
