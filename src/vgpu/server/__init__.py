"""The device process: the wire, the bindings of entry points, the threads, and all of a program's state."""
