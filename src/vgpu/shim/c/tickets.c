/* Launches that do not wait for an answer.

   When the device accepts a launch it may grant a ticket: leave to repeat that launch, with other kernel arguments,
   until the epoch changes. So every rule about valid launches stays in the device process. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

enum { MAX_KEY_BYTES = 96, MAX_PARAMETERS = 256 };

struct parameter {
  uint16_t offset, size;
};

struct ticket {
  const char *entry;
  uint64_t epoch, deferred_bytes;
  uint32_t channel, parameter_count, parameter_bytes;
  char key[MAX_KEY_BYTES];
  struct parameter parameters[MAX_PARAMETERS];
};

static __thread struct ticket *own_tickets;
static __thread int discards_result;
static pthread_key_t tickets_key;

void vgpu_discard_next_result(void) { discards_result = 1; }

static void free_tickets(void *tickets) {
  free(tickets);
  own_tickets = NULL;
}

static void create_key(void) { pthread_key_create(&tickets_key, free_tickets); }

static struct ticket *tickets(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!own_tickets) {
    if (!(own_tickets = calloc(TICKET_SLOTS, sizeof *own_tickets))) die("out of memory");
    pthread_once(&once, create_key);
    pthread_setspecific(tickets_key, own_tickets);
  }
  return own_tickets;
}

static uint32_t slot_of(const unsigned char *key, size_t size) {
  uint32_t hash = 2166136261u; /* FNV-1a */
  for (size_t i = 0; i < size; i++) hash = (hash ^ key[i]) * 16777619u;
  return (hash >> 16) % TICKET_SLOTS;
}

static int holds(const struct ticket *ticket, const char *entry, const void *key, size_t size) {
  return ticket->entry == entry && ticket->epoch == shared_state.epoch && ticket->deferred_bytes == deferred_bytes() &&
         ticket->channel == channel_number() && !memcmp(ticket->key, key, size);
}

static void redeem(const struct ticket *ticket, uint32_t slot, void **values) {
  char packed[ticket->parameter_bytes + 1];
  memset(packed, 0, sizeof packed);
  for (uint32_t i = 0; i < ticket->parameter_count; i++)
    memcpy(packed + ticket->parameters[i].offset, values[i], ticket->parameters[i].size);
  post_ticket((uint64_t)ticket->channel * TICKET_SLOTS + slot, packed, ticket->parameter_bytes);
}

uint64_t vgpu_launch(const char *entry, const void *arguments, size_t size) {
  int discarded = discards_result;
  discards_result = 0;
  void **values;
  size_t key_size = size - sizeof values;
  memcpy(&values, (const char *)arguments + key_size, sizeof values);
  uint32_t slot = slot_of(arguments, key_size);
  struct ticket *ticket = &tickets()[slot];
  if (holds(ticket, entry, arguments, key_size) && (values || !ticket->parameter_count)) {
    redeem(ticket, slot, values);
    return 0;
  }

  struct order done;
  uint64_t registered = deferred_bytes();
  size_t layout_size = exchange(entry, arguments, size, NULL, slot, &done);
  ticket->entry = NULL;
  if (done.words[1] && key_size <= sizeof ticket->key && layout_size <= sizeof ticket->parameters) {
    ticket->entry = entry;
    ticket->epoch = done.words[1];
    ticket->deferred_bytes = registered;
    ticket->channel = channel_number();
    ticket->parameter_count = layout_size / sizeof(struct parameter);
    ticket->parameter_bytes = done.words[2];
    memcpy(ticket->key, arguments, key_size);
    memcpy(ticket->parameters, done.payload, layout_size);
  }
  int32_t status = done.words[0];
  if (status && discarded) vgpu_call(INTERNAL(result_discarded), &status, sizeof status, __builtin_return_address(0));
  return status;
}
