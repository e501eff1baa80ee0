"""The parts of the engine that a project can reach through its crawler. The host is the engine itself."""
