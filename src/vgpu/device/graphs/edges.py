"""The data of a graph's edges, as the API's 8 bytes. Every edge is a full dependency here."""

PLAIN_EDGE = 0
PROGRAMMATIC_EDGE = 0x01_00_01  # the later kernel may start once the earlier one says so
PROGRAMMATIC_START_EDGE = 0x01_00_02  # or once all its blocks have started
START_EDGE = 0x00_00_02  # the same, for a node of any kind
