"""Starting and ending the tracing of a process: `init`, `run`, `exec` and their workers."""
