"""The parts of the fault benchmark."""
