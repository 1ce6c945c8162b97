"""The dense part of cuSOLVER."""
