"""One module per command. Each defines `command`, which parses arguments, calls the library and prints."""
