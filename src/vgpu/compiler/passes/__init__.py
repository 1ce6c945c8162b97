"""The passes over the IR that `pipeline.py` lists."""
