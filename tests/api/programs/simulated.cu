// Scenarios that have no recording: they need several GPUs, or concern vgpu itself.
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "scenario.h"

__constant__ int constant_table[4];
__managed__ int everywhere;
__global__ void add(int* target, int amount) { target[threadIdx.x] += amount; }  // LINE add
__global__ void add_everywhere() { everywhere++; }
__global__ void forever(volatile int* flag) {
  while (!*flag) {}
}
__global__ void free_twice() {
  void* volatile block = malloc(8);
  free(block);
  free(block);  // LINE free_twice
}
__global__ void speak_then_wait(volatile int* flag) {
  printf("waiting\n");
  while (!*flag) {}
}

static int* pinned_flag() {
  int* flag;
  OK(cudaMallocHost(&flag, sizeof *flag));
  *flag = 0;
  return flag;
}

SCENARIO(correct) {
  int* value = zeros<int>(1);
  LAUNCH(add<<<1, 1>>>(value, 7));
  SHOW(fetch(value));
}

SCENARIO(overrun) {
  int* values;
  cudaMalloc(&values, 10 * sizeof(int));  // LINE overrun_allocation
  add<<<1, 11>>>(values, 1);
  SAY(cudaDeviceSynchronize());
}

SCENARIO(overrun_then_abort) { overrun(), abort(); }

SCENARIO(overrun_without_waiting) {
  int* values = zeros<int>(1);
  add<<<1, 1>>>(values, 1);
  OK(cudaDeviceSynchronize());
  add<<<1, 1>>>(values + 1, 1);
}

SCENARIO(use_after_free) {
  int* values = zeros<int>(4);
  cudaFree(values);  // LINE early_free
  add<<<1, 1>>>(values, 1);
  SAY(cudaDeviceSynchronize());
}

SCENARIO(use_after_free_in_stream) {
  int* values;
  OK(cudaMallocAsync(&values, 4, 0));
  add<<<1, 1>>>(values, 1);
  cudaFreeAsync(values, 0);  // LINE early_free_in_stream
  add<<<1, 1>>>(values, 1);
  SAY(cudaDeviceSynchronize());
}

SCENARIO(misaligned) {
  add<<<1, 1>>>((int*)(zeros<char>(16) + 2), 1);
  SAY(cudaDeviceSynchronize());
}

SCENARIO(host_pointer) {
  int value = 0;
  add<<<1, 1>>>(&value, 1);
  SAY(cudaDeviceSynchronize());
}

SCENARIO(double_free) {
  int* values = zeros<int>(4);
  cudaFree(values);       // LINE first_free
  SAY(cudaFree(values));  // LINE second_free
}

SCENARIO(double_free_in_kernel) {
  free_twice<<<1, 1>>>();
  cudaDeviceSynchronize();
}

SCENARIO(long_copy) {
  int values[8] = {};
  SAY(cudaMemcpy(zeros<int>(4), values, sizeof values, cudaMemcpyHostToDevice));  // LINE long_copy
}

SCENARIO(write_to_constant) {
  int* address;
  OK(cudaGetSymbolAddress((void**)&address, constant_table));
  add<<<1, 1>>>(address, 1);
  SAY(cudaDeviceSynchronize());
}

SCENARIO(host_dereference) { printf("%d\n", *(volatile int*)zeros<int>(1)); }

SCENARIO(unsupported_call) {
  SAY(cudaGraphicsMapResources(0, nullptr));
  SAY(cudaGraphicsMapResources(0, nullptr));
  SAY(cudaGetLastError());
}

SCENARIO(whole_card) {
  size_t free, total;
  char *all, *more;
  OK(cudaMemGetInfo(&free, &total));
  size_t size = free - (4 << 20);
  SHOW(size >> 30);
  SAY(cudaMalloc(&all, size));
  SAY(cudaMalloc(&more, 8 << 20));
  int* last = (int*)(all + size / 4 * 4) - 1;
  add<<<1, 1>>>(last, 3);
  SHOW(fetch(last));
  OK(cudaMemset(all, 0, size));
  SHOW(fetch(last));
  OK(cudaFree(all));
  SAY(cudaMalloc(&more, size));
}

SCENARIO(two_gpus) {
  int count, can, *first = zeros<int>(1), *second;
  cudaStream_t stream;
  cudaEvent_t event;
  OK(cudaGetDeviceCount(&count));
  OK(cudaDeviceCanAccessPeer(&can, 1, 0));
  SHOW(count), SHOW(can);
  OK(cudaStreamCreate(&stream));
  OK(cudaEventCreate(&event));
  add<<<1, 1>>>(first, 5), add_everywhere<<<1, 1>>>();
  OK(cudaDeviceSynchronize());
  OK(cudaSetDevice(1));
  second = zeros<int>(1);
  OK(cudaMemcpyPeer(second, 1, first, 0, sizeof(int)));
  SHOW(fetch(second));
  LAUNCH(add<<<1, 1, 0, stream>>>(second, 1));
  SAY(cudaEventRecord(event));
  SAY(cudaDeviceEnablePeerAccess(0, 0)), SAY(cudaDeviceEnablePeerAccess(0, 0));
  add<<<1, 1>>>(first, 5), add_everywhere<<<1, 1>>>();
  SHOW(fetch(first)), SHOW(everywhere);
  SAY(cudaDeviceDisablePeerAccess(0));
  add<<<1, 1>>>(first, 5);
  SAY(cudaDeviceSynchronize());
  OK(cudaSetDevice(0));
  SHOW(fetch(first));
}

SCENARIO(free_during_peer_copy) {
  OK(cudaSetDevice(1));
  int* source = zeros<int>(1);
  add<<<1, 1>>>(source, 5);
  OK(cudaDeviceSynchronize());
  OK(cudaSetDevice(0));
  int* target = zeros<int>(1);
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  OK(cudaLaunchHostFunc(stream, [](void*) { usleep(200000); }, nullptr));
  OK(cudaMemcpyPeerAsync(target, 0, source, 1, sizeof(int), stream));
  OK(cudaFree(source));
  SHOW(fetch(target));
}

SCENARIO(every_gpu) {
  int count = 0, device;
  char bus[16];
  OK(cudaGetDeviceCount(&count));
  for (int i = 0; i < count; i++) {
    OK(cudaSetDevice(i));
    OK(cudaGetDevice(&device));
    OK(cudaDeviceGetPCIBusId(bus, sizeof bus, device));
    int* value = zeros<int>(1);
    add<<<1, 1>>>(value, device);
    printf("%s %d\n", bus, fetch(value));
  }
}

SCENARIO(null_stream) {
  int* flag = pinned_flag();
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  forever<<<1, 1, 0, stream>>>(flag);
  SAY(cudaStreamQuery(0));
  *(volatile int*)flag = 1;
  OK(cudaDeviceSynchronize());
}

SCENARIO(registered_file) {
  int file = fileno(tmpfile()), stored = 0;
  if (ftruncate(file, 1 << 17)) return;
  int* mapped = (int*)mmap(nullptr, 1 << 16, PROT_READ | PROT_WRITE, MAP_SHARED, file, 1 << 16);
  OK(cudaHostRegister(mapped + 2000, 400, 0));
  add<<<1, 1>>>(mapped + 2000, 6);
  OK(cudaHostUnregister(mapped + 2000));
  if (pread(file, &stored, sizeof stored, (1 << 16) + 8000) > 0) SHOW(stored), SHOW(mapped[2000]);
}

SCENARIO(shared_pools) {
  struct {
    int descriptors[2];
    cudaMemPoolPtrExportData data;
  } shared;
  const auto kind = cudaMemHandleTypePosixFileDescriptor;
  cudaMemPool_t pools[2];
  int* value;
  if (arguments[2]) {
    if (read(atoi(arguments[2]), &shared, sizeof shared) < 0) return;
    for (int i = 0; i < 2; i++) {
      OK(cudaMemPoolImportFromShareableHandle(pools + i, (void*)(long)shared.descriptors[i], kind, 0));
      SAY(cudaMemPoolImportPointer((void**)&value, pools[i], &shared.data));
    }
    add<<<1, 1>>>(value, 4);
    OK(cudaFreeAsync(value, 0));
    OK(cudaDeviceSynchronize());
    return;
  }
  cudaMemPoolProps properties{cudaMemAllocationTypePinned, kind, {cudaMemLocationTypeDevice, 0}};
  for (int i = 0; i < 2; i++) {
    OK(cudaMemPoolCreate(pools + i, &properties));
    OK(cudaMemPoolExportToShareableHandle(shared.descriptors + i, pools[i], kind, 0));
    shared.descriptors[i] = dup(shared.descriptors[i]);  // so that it outlives exec
  }
  OK(cudaMallocFromPoolAsync((void**)&value, sizeof *value, pools[1], 0));
  add<<<1, 1>>>(value, 3);
  OK(cudaMemPoolExportPointer(&shared.data, value));
  int ends[2];
  char command[4096];
  if (pipe(ends) || write(ends[1], &shared, sizeof shared) < 0) return;
  snprintf(command, sizeof command, "'%s' shared_pools %d", arguments[0], ends[0]);
  if (!system(command)) SHOW(fetch(value));
}

SCENARIO(wait_in_callback) {
  cudaLaunchHostFunc(0, [](void*) { SAY(cudaDeviceSynchronize()); }, nullptr);
  SAY(cudaDeviceSynchronize());
}

SCENARIO(large_copies) {
  const size_t size = (size_t(atoi(arguments[2])) << 20) + 12345;
  unsigned char *source = (unsigned char*)malloc(size), *result = (unsigned char*)calloc(size + 1, 1);
  for (size_t i = 0; i < size; i++) source[i] = i % 251;
  char* device = zeros<char>(size + 1);
  OK(cudaMemcpy(device + 1, source, size, cudaMemcpyHostToDevice));
  OK(cudaMemcpy(result, device + 1, size, cudaMemcpyDeviceToHost));
  SHOW(memcmp(source, result, size)), SHOW(result[size]);
  SAY(cudaMemcpy((void*)4096, device, size, cudaMemcpyDeviceToHost));
}

SCENARIO(churn) {
  int *kept = zeros<int>(1), *kept_pinned = pinned_flag();
  add<<<1, 1>>>(kept, 1), add<<<1, 1>>>(kept_pinned, 2);
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < atoi(arguments[2]); i++) {
      OK(cudaFree(zeros<int>(1)));
      OK(cudaFreeHost(pinned_flag()));
    }
    puts("paused"), getchar();
  }
  SHOW(fetch(kept)), SHOW(*kept_pinned);
}

__global__ void fold(unsigned* total, unsigned term) { *total = *total * 31 + term; }

SCENARIO(launch_and_allocate) {
  unsigned *total = zeros<unsigned>(1), expected = 0;
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < atoi(arguments[2 + round]); i++) {
      fold<<<1, 1>>>(total, i), expected = expected * 31 + i;
      if (i % 1000) continue;
      for (int j = 0; j < 1000; j++) {
        void* block;
        OK(cudaMalloc(&block, 256 + j));
        OK(cudaFree(block));
      }
    }
    SHOW(fetch(total) == expected), getchar();
  }
}

SCENARIO(fault_among_repeats) {
  int *good = zeros<int>(1), *pinned = pinned_flag();
  for (int i = 0; i < 3000; i++) add<<<1, 1>>>(i == 2000 ? good + 1 : pinned, 1);
  SAY(cudaDeviceSynchronize()), SHOW(*pinned);
}

SCENARIO(wait_in_call) {
  forever<<<1, 1>>>(pinned_flag());
  printf("%d\n", getpid());
  cudaDeviceSynchronize();
}

SCENARIO(spin_on_memory) {
  volatile int* flag = pinned_flag();
  printf("%d\n", getpid());
  while (!*flag) usleep(1000);
}

SCENARIO(output_of_running_kernel) {
  speak_then_wait<<<1, 1>>>(pinned_flag());
  cudaDeviceSynchronize();
}

SCENARIO(exit_while_running) { forever<<<1, 1>>>(pinned_flag()); }

SCENARIO(register_beside_a_writer) {
  static struct alignas(4096) {
    volatile long counters[256], stop;
    int registered;
  } page;
  static long written;
  pthread_t writer;
  pthread_create(&writer, nullptr, [](void*) -> void* {
    while (!page.stop) page.counters[written % 256] = written, written++, usleep(1);
    return nullptr;
  }, nullptr);
  for (int i = 0; i < 100; i++) {
    OK(cudaHostRegister(&page.registered, sizeof(int), 0));
    add<<<1, 1>>>(&page.registered, 1);
    OK(cudaHostUnregister(&page.registered));
  }
  page.stop = 1;
  pthread_join(writer, nullptr);
  int lost = 0;
  for (long i = written > 256 ? written - 256 : 0; i < written; i++) lost += page.counters[i % 256] != i;
  SHOW(page.registered), SHOW(lost);
}
