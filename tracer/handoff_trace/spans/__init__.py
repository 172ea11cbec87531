"""The stored form of a span, shared by the code that writes spans and the code that reads them."""
