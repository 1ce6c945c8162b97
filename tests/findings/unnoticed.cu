// Ignores every error, as most first programs do. The argument names what goes wrong.
#include <cassert>
#include <cstdio>
#include <cstring>
#include <unistd.h>

__global__ void overrun(int* p) { p[10] = 1; }  // LINE overrun
__global__ void unsupported(int* p) { asm volatile("mov.u32 %0, %%pm0;" : "=r"(*p)); }
__global__ void asserts(int x) { assert(x); }  // LINE assert
__global__ void traps() { __trap(); }  // LINE trap
__global__ void spins(volatile int* p) { for (unsigned i = 0;; i++) *p = i; }  // LINE spin
__global__ void fine(int* p) { *p = 1; }

int main(int, char** arguments) {
  auto is = [&](const char* name) { return !strcmp(arguments[1], name); };
  int* p;
  cudaMalloc(&p, 40);
  if (is("fine")) fine<<<1, 1>>>(p);
  if (is("overrun")) overrun<<<1, 1>>>(p);
  if (is("instruction")) unsupported<<<1, 1>>>(p);
  if (is("call")) cudaGraphicsMapResources(0, nullptr);
  if (is("query")) cudaGraphicsResourceGetMappedPointer(nullptr, nullptr, nullptr);
  if (is("assert") || is("assert_read")) asserts<<<1, 1>>>(0);
  if (is("assert_read")) cudaGetErrorString(cudaDeviceSynchronize());
  if (is("trap")) traps<<<1, 1>>>();
  if (is("spin") || is("abandon")) spins<<<1, 1>>>(p);
  if (is("abandon")) _exit(0);
  if (is("shape") || is("shape_read")) fine<<<1, 2048>>>(p);  // LINE shape
  if (is("shape_read")) cudaPeekAtLastError();
  if (is("empty_grid")) fine<<<0, 1>>>(p);
  if (is("copy")) cudaMemcpy(p, p + 1, 4, (cudaMemcpyKind)9);  // LINE copy
  if (is("copy_read")) cudaGetErrorString(cudaMemcpy(p, p + 1, 4, (cudaMemcpyKind)9));
  cudaDeviceSynchronize();
  cudaFree(p);
  puts("PASSED");
}
