/* The facts stream: rare records about the whole process, from any thread. */
#include "record/process.h"

#define MAX_NOTICES 128

static struct {
  ParspanSpinLock lock;
  ParspanChunkHeader *chunk;
  uint64_t notices[MAX_NOTICES]; /* hashes of those recorded */
} facts;

void parspan_fact(ParspanTag tag, const ParspanField *fields, size_t count) {
  PARSPAN_VISIT();
  int error = 0;
  parspan_spin_lock(&facts.lock);
  if (parspan_process_is_recording())
    error = parspan_writer_add_fact(&parspan_process.writer, &facts.chunk, tag, fields, count);
  parspan_spin_unlock(&facts.lock);
  if (error)
    parspan_process_fail(error);
}

/* A repeat only reads, since some notices come with every task or region. */
static bool is_first(ParspanNotice notice, const char *text) {
  uint64_t hash = notice;
  for (; text && *text; text++)
    hash = hash * 131 + (uint8_t)*text;
  for (size_t i = 0; i < MAX_NOTICES; i++) {
    uint64_t seen = __atomic_load_n(&facts.notices[i], __ATOMIC_RELAXED);
    if (!seen && __atomic_compare_exchange_n(&facts.notices[i], &seen, hash, false,
                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      return true;
    if (seen == hash)
      return false;
  }
  return false;
}

void parspan_notice(ParspanNotice notice, uint64_t number, const char *text) {
  if (parspan_process_is_recording() && is_first(notice, text) && !parspan_process_check_deadline())
    parspan_fact(
        PARSPAN_RECORD_NOTICE,
        PARSPAN_FIELDS(PARSPAN_NUMBER(notice), PARSPAN_NUMBER(number), parspan_field_text(text)));
}

void parspan_facts_close(void) {
  parspan_spin_lock(&facts.lock);
  parspan_chunk_close(facts.chunk);
  facts.chunk = NULL;
  parspan_spin_unlock(&facts.lock);
}

void parspan_facts_forget(void) {
  facts = (__typeof__(facts)){0};
}
