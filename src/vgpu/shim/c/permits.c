/* Launches that do not wait for an answer.

   When the device accepts a launch it may grant a permit to repeat that launch, with other kernel arguments,
   until the epoch changes. So every rule about valid launches stays in the device process. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

enum { MAX_KEY_BYTES = 96, MAX_PARAMETERS = 256 };

struct parameter {
  uint16_t offset, size;
};

struct permit {
  const char *entry;
  uint64_t epoch, deferred_bytes;
  uint32_t channel, parameter_count, parameter_bytes;
  char key[MAX_KEY_BYTES];
  struct parameter parameters[MAX_PARAMETERS];
};

static __thread struct permit *own_permits;
static __thread int discards_result;
static pthread_key_t permits_key;

void vgpu_discard_next_result(void) { discards_result = 1; }

static void free_permits(void *permits) {
  free(permits);
  own_permits = NULL;
}

static void create_key(void) { pthread_key_create(&permits_key, free_permits); }

static struct permit *permits(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!own_permits) {
    if (!(own_permits = calloc(PERMIT_SLOTS, sizeof *own_permits))) die("out of memory");
    pthread_once(&once, create_key);
    pthread_setspecific(permits_key, own_permits);
  }
  return own_permits;
}

static uint32_t slot_of(const unsigned char *key, size_t size) {
  uint32_t hash = 2166136261u; /* FNV-1a */
  for (size_t i = 0; i < size; i++) hash = (hash ^ key[i]) * 16777619u;
  return (hash >> 16) % PERMIT_SLOTS;
}

static int holds(const struct permit *permit, const char *entry, const void *key, size_t size) {
  return permit->entry == entry && permit->epoch == shared_state.epoch && permit->deferred_bytes == deferred_bytes() &&
         permit->channel == channel_number() && !memcmp(permit->key, key, size);
}

static void repeat_launch(const struct permit *permit, uint32_t slot, void **values) {
  char packed[permit->parameter_bytes + 1];
  memset(packed, 0, sizeof packed);
  for (uint32_t i = 0; i < permit->parameter_count; i++)
    memcpy(packed + permit->parameters[i].offset, values[i], permit->parameters[i].size);
  post_permit((uint64_t)permit->channel * PERMIT_SLOTS + slot, packed, permit->parameter_bytes);
}

uint64_t vgpu_launch(const char *entry, const void *arguments, size_t size) {
  int discarded = discards_result;
  discards_result = 0;
  void **values;
  size_t key_size = size - sizeof values;
  memcpy(&values, (const char *)arguments + key_size, sizeof values);
  uint32_t slot = slot_of(arguments, key_size);
  struct permit *permit = &permits()[slot];
  if (holds(permit, entry, arguments, key_size) && (values || !permit->parameter_count)) {
    repeat_launch(permit, slot, values);
    return 0;
  }

  struct order done;
  uint64_t registered = deferred_bytes();
  size_t layout_size = exchange(entry, arguments, size, NULL, slot, &done);
  permit->entry = NULL;
  if (done.words[1] && key_size <= sizeof permit->key && layout_size <= sizeof permit->parameters) {
    permit->entry = entry;
    permit->epoch = done.words[1];
    permit->deferred_bytes = registered;
    permit->channel = channel_number();
    permit->parameter_count = layout_size / sizeof(struct parameter);
    permit->parameter_bytes = done.words[2];
    memcpy(permit->key, arguments, key_size);
    memcpy(permit->parameters, done.payload, layout_size);
  }
  int32_t status = done.words[0];
  if (status && discarded) vgpu_call(INTERNAL(result_discarded), &status, sizeof status, __builtin_return_address(0));
  return status;
}
