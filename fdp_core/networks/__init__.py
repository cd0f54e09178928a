"""The networks, their files, and the runtimes that execute them. `protocol.py` says what they all offer."""
