// A kernel that does what a table tells it, so that one compilation serves many random programs.
#include <cstdio>
enum Kind { LOAD, LOAD_AGAIN, LOAD_BYTE, LOAD_WIDE, STORE, STORE_AGAIN, STORE_BYTE, STORE_SEVEN, ADD, ADD_AND_USE, LOAD_SHARED,
            LOAD_SHARED_PAIR, STORE_SHARED, ADD_SHARED, BARRIER, WARP_BARRIER, BRANCH, BULK_STORE, PRINT };

// Element `offset + block * per_block + (thread ^ flip) * per_thread`, by the threads that the last three fields choose.
struct Step { int kind, offset, per_block, per_thread, flip, threads, first_block, last_block; };

__device__ void bulk_store(int* to, const int* from) {
  asm volatile("fence.proxy.async; cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;"
               "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
               ::"l"(to), "r"((unsigned)__cvta_generic_to_shared(from)) : "memory");
}

__global__ void follow(const Step* steps, int count, int* memory, int* results) {
  __shared__ alignas(16) int tile[1024];
  int t = threadIdx.x, b = blockIdx.x, value = 1 + b * blockDim.x + t;
  for (int s = 0; s < count; s++) {
    Step step = steps[s];
    if (step.kind == BARRIER) __syncthreads();
    if (step.kind == WARP_BARRIER) __syncwarp();
    if (t >= step.threads || b < step.first_block || b > step.last_block) continue;
    int own = step.offset + (t ^ step.flip) * step.per_thread, i = own + b * step.per_block;
    switch (step.kind) {
      case LOAD: value += memory[i]; break;
      case LOAD_AGAIN: value ^= memory[i + 1]; break;
      case LOAD_BYTE: value += ((char*)memory)[i]; break;
      case LOAD_WIDE: { int4 four = ((int4*)memory)[i]; value += four.x + four.y + four.z + four.w; } break;
      case STORE: memory[i] = value; break;
      case STORE_AGAIN: memory[i + 1] = -value; break;
      case STORE_BYTE: ((char*)memory)[i] = value; break;
      case STORE_SEVEN: ((short*)memory)[2 * i] = 7; break;
      case ADD: atomicAdd(memory + i, value); break;
      case ADD_AND_USE: value += atomicMax(memory + i, 3); break;
      case LOAD_SHARED: value += tile[own]; break;
      case LOAD_SHARED_PAIR: value += tile[own + 2] * tile[own + 64]; break;
      case STORE_SHARED: tile[own] = value; break;
      case ADD_SHARED: atomicAdd(tile + own, 1); break;
      case BRANCH: if (value & 1) results[b * blockDim.x + t] = 0; break;
      case BULK_STORE:
        if (t % 4 == 0) bulk_store(memory + (i & -4), tile + t);
        break;
      case PRINT: if (t == 0 && b % 8 == 0) printf("%d %d\n", b, value); break;
    }
  }
  results[b * blockDim.x + t] = value;
}
