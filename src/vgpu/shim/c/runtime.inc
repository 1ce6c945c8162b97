/* Calls that the shim answers itself: they concern only the calling thread, or their answer is known. */

enum { MAX_NESTED_LAUNCHES = 16, INVALID_VALUE = 1, MISSING_CONFIGURATION = 52 };

/* kernel<<<...>>>(f()) pushes before it evaluates f(), which may launch kernels too. */
static __thread struct configuration {
  struct vgpu_dim3 grid, block;
  size_t shared_bytes;
  void *stream;
} configurations[MAX_NESTED_LAUNCHES];
static __thread int configuration_count;

static int push_configuration(struct vgpu_dim3 grid, struct vgpu_dim3 block, size_t shared_bytes, void *stream) {
  if (configuration_count == MAX_NESTED_LAUNCHES) return *vgpu_last_error() = INVALID_VALUE;
  configurations[configuration_count++] = (struct configuration){grid, block, shared_bytes, stream};
  return 0;
}

static int pop_configuration(struct vgpu_dim3 *grid, struct vgpu_dim3 *block, size_t *shared_bytes, void **stream) {
  if (!configuration_count) return *vgpu_last_error() = MISSING_CONFIGURATION;
  struct configuration top = configurations[--configuration_count];
  *grid = top.grid, *block = top.block, *shared_bytes = top.shared_bytes, *stream = top.stream;
  if (top.grid.x && top.grid.y && top.grid.z) vgpu_discard_next_result(); /* an empty grid loses no work */
  return 0;
}

/* A kernel's handle is the address of its host stub. */
static int kernel_of_stub(const void **kernel, const void *stub) {
  *kernel = stub;
  return 0;
}

struct channels { int x, y, z, w, kind; };

static struct channels channels_of(int x, int y, int z, int w, int kind) { return (struct channels){x, y, z, w, kind}; }

static int peek_last_error(void) {
  if (*vgpu_last_error()) vgpu_error_read();
  return *vgpu_last_error();
}

static int take_last_error(void) {
  int error = peek_last_error();
  *vgpu_last_error() = 0;
  return error;
}

static int answer_current_device(uint64_t device) {
  if (!device || vgpu_current_device() < 0) return 0;
  *(int *)device = vgpu_current_device();
  return 1;
}

static int answer_primary_state(int32_t ordinal, uint64_t flags, uint64_t active) {
  int known = vgpu_active_primary(ordinal);
  if (known < 0 || !flags || !active) return 0;
  *(int *)flags = known, *(int *)active = 1;
  return 1;
}
