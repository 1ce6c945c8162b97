// L2 persistence: streaming data pushes a table out of L2, unless an access policy window keeps it there.
// Compare the DRAM reads of `lookup<0>` and `lookup<1>` under Counters, with Keep L2 on. It needs an Ampere or later card.
#include <cstdio>

__global__ void stream_through(const int4* data, int* sink) {
  if (data[blockIdx.x * blockDim.x + threadIdx.x].x == 1) *sink = 1;
}

template <int PERSISTING>  // only to tell the two launches apart
__global__ void lookup(const int4* table, int* sink) {
  if (table[blockIdx.x * blockDim.x + threadIdx.x].x == 1) *sink = 1;
}

int main() {
  cudaDeviceProp card;
  cudaGetDeviceProperties(&card, 0);
  printf("%s: %d KiB of L2, of which %d can persist\n", card.name, card.l2CacheSize >> 10,
         card.persistingL2CacheMaxSize >> 10);
  if (!card.persistingL2CacheMaxSize) return 0;

  size_t table_bytes = 1 << 20, data_bytes = 2ul * card.l2CacheSize, block_bytes = 256 * sizeof(int4);
  int4 *table, *data;
  int* sink;
  cudaMalloc(&table, table_bytes);
  cudaMalloc(&data, data_bytes);
  cudaMalloc(&sink, sizeof(int));
  cudaMemset(data, 0, data_bytes);
  cudaMemset(table, 0, table_bytes);
  cudaStream_t stream;
  cudaStreamCreate(&stream);

  stream_through<<<data_bytes / block_bytes, 256, 0, stream>>>(data, sink);
  lookup<0><<<table_bytes / block_bytes, 256, 0, stream>>>(table, sink);

  cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, table_bytes);
  cudaStreamAttrValue policy{};
  policy.accessPolicyWindow = {table, table_bytes, 1.0f, cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
  cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &policy);
  stream_through<<<table_bytes / block_bytes, 256, 0, stream>>>(table, sink);  // brings the table in, to stay
  stream_through<<<data_bytes / block_bytes, 256, 0, stream>>>(data, sink);
  lookup<1><<<table_bytes / block_bytes, 256, 0, stream>>>(table, sink);

  printf("%s\n", cudaGetErrorString(cudaDeviceSynchronize()));
  cudaFree(table);
  cudaFree(data);
  cudaFree(sink);
}
