"""The mechanism miner: slots by mechanism type, and trial-counted admission."""
