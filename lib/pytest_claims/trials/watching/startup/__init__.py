"""Put on PYTHONPATH during a trial, so that each Python program that it starts is watched too."""
