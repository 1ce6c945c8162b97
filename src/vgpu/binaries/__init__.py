"""Reads the file formats that the host's programs and both vendors' device code share: ELF, archives and DWARF."""
