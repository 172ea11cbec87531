"""Running a stored run again with one thing changed per arm."""
