"""Where each value of a trace went. `edges` lists what arrived, and the other modules find the gaps: what did not."""
