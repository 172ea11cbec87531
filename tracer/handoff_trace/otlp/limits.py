"""What is refused on the way in. docs/opentelemetry.md lists these."""

MIB = 2**20

# One request to the receiver, both as sent and once decompressed.
REQUEST_BYTES = 64 * MIB
REQUEST_SPANS = 100_000
# One span in a file. The file itself may be any size.
SPAN_BYTES = 160 * MIB
# Members of one span. Empty ones take two or three bytes each in a file and thirty times that in memory.
SPAN_MEMBERS = 1_000_000
# After this many parts that are too short to hold a span, the rest is taken for more of the same.
EMPTY_PARTS = 100_000
# Levels of lists and maps in an attribute. Protobuf parsers stop at 100 messages, and a map level takes three.
NESTING = 30
# A compressed file may grow to EXPANSION_FLOOR, and beyond that to EXPANSION times its size.
EXPANSION = 200
EXPANSION_FLOOR = 256 * MIB
