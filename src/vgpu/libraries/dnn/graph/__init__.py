"""cuDNN's graph API, which its manual also calls the backend API."""
