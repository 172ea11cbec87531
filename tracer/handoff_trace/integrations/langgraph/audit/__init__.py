"""Reading a graph for hazards without running it. This runs in the program's own Python."""
