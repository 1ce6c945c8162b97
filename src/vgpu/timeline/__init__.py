"""`--timeline`: a program's calls, work and NVTX ranges in Chrome's trace format. See docs/timeline.md."""
