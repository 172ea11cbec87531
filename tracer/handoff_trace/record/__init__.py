"""Recording: from a program's runs, steps, calls and handoffs to spans in a journal."""
