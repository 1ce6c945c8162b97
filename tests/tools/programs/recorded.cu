// One bug, or none, for each word. NVIDIA's tools were recorded on these.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <nvtx3/nvToolsExt.h>

__global__ void fill(int* out, int offset) { out[threadIdx.x + offset] = 1; }
__global__ void add_one(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x] + 1; }
__global__ void reverse(int* out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = tile[63 - threadIdx.x];
}
__global__ void partial_mask(int* out) {
  if (threadIdx.x < 17) __syncwarp(0xffff), out[threadIdx.x] = 1;
}

int main(int, char** words) {
  auto is = [&](const char* name) { return !strcmp(words[1], name); };
  if (is("no_gpu")) return 0;
  int *in, *out;
  cudaMalloc(&in, 256), cudaMalloc(&out, 256);
  fill<<<1, 64>>>(out, is("overrun") || is("overrun_fails"));
  if (is("race")) reverse<<<1, 64>>>(out);
  if (is("unwritten")) add_one<<<1, 64>>>(in, out);
  if (is("mask")) partial_mask<<<1, 32>>>(out);
  if (is("bad_launch")) fill<<<1, 2048>>>(out, 0);
  if (is("handled_error") && cudaSetDevice(99)) cudaGetLastError();
  if (is("ranges")) {
    nvtxRangePushA("outer");
    fill<<<2, 1>>>(out, 0);
    nvtxRangePushA("inner");
    add_one<<<3, 1>>>(out, in);
    nvtxRangeId_t span = nvtxRangeStartA("span");
    fill<<<4, 1>>>(out, 0);
    nvtxRangePop();
    add_one<<<5, 1>>>(out, in);
    nvtxRangePop();
    fill<<<6, 1>>>(out, 0);
    nvtxRangeEnd(span);
    nvtxDomainHandle_t domain = nvtxDomainCreateA("mine");
    nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_ASCII, event.message.ascii = "inner";
    nvtxDomainRangePushEx(domain, &event);
    add_one<<<7, 1>>>(out, in);
    nvtxDomainRangePop(domain);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    fill<<<8, 1, 0, stream>>>(out, 0);
  }
  cudaDeviceSynchronize();
  puts("done"), fflush(stdout);
  if (is("crash")) abort();
  if (!is("leak")) cudaFree(in);
  cudaFree(out);
  return is("fails") || is("overrun_fails") ? 3 : 0;
}
