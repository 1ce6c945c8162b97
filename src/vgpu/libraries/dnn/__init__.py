"""cuDNN: the calls with descriptors, recurrent networks and the graph API."""
