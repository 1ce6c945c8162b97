"""cuDNN: the calls with descriptors that convolution networks use. Its graph API is not supported."""
