"""Bounds on a task file, far above real use, so that a wrong or hostile file is refused before it fills memory."""

MAX_BYTES = 64 * 2**20
MAX_VALUES = 2_000_000
MAX_DEPTH = 100

TOO_LARGE = f"larger than {MAX_BYTES // 2**20} MiB: split the tasks over several files"
TOO_MANY = f"more than {MAX_VALUES:,} keys and values: split the tasks over several files"
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep: flatten the value, or give it as text"
