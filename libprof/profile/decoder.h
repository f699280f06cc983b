/* Decodes one chunk's events. Inline, since it runs several times for every task. */
#pragma once

#include "format/encoding.h"
#include "profile/part.h"

#include <string.h>

typedef struct {
  uint8_t tag;
  uint64_t operands[2]; /* an address step is already an address */
  uint64_t ticks;
  uint64_t cycles_plus_one; /* 0: not counted */

  /* From the clock record before the event, where there is one. */
  bool has_clock;
  uint64_t cpu_ns;
  uint64_t blocked_ns;
  uint64_t probe_ticks;

  uint64_t resume_ticks; /* when the recorder went back to the program */
  ParspanCursor counts;  /* the fields of its COUNTS record; `at` is NULL if it has none */
} ParspanEvent;

typedef struct {
  ParspanCursor cursor;
  uint64_t ticks;
  uint64_t address;
  uint64_t tokens[PARSPAN_SHORT_FORMS];
  bool has_cycles;
  bool owes_begin; /* the second half of a SPAWN_BEGUN */
  uint64_t unknown_records;
} ParspanDecoder;

static inline void parspan_decoder_start(ParspanDecoder *decoder, const ParspanChunk *chunk) {
  decoder->cursor = (ParspanCursor){chunk->records, chunk->records + chunk->header.length, false};
  if (chunk->continues)
    return;
  decoder->ticks = chunk->header.base_ticks;
  decoder->address = 0;
  decoder->owes_begin = false;
  memset(decoder->tokens, 0, sizeof decoder->tokens);
  decoder->has_cycles = chunk->header.flags & PARSPAN_CHUNK_CYCLES;
}

static inline bool parspan_tag_has_address(uint8_t tag) {
  return tag == PARSPAN_EVENT_UNLOCK ||
         (tag >= PARSPAN_EVENT_DEPEND && tag <= PARSPAN_EVENT_CONTINUE);
}

/* Takes a record that stands before an event, and returns the ticks of pause that it gives. */
static inline uint64_t parspan_decoder_take_record(ParspanDecoder *decoder, uint8_t tag,
                                                   ParspanEvent *event) {
  ParspanCursor fields = parspan_cursor_bytes(&decoder->cursor);
  switch (tag) {
  case PARSPAN_RECORD_CLOCK:
    event->has_clock = true;
    event->cpu_ns = parspan_cursor_number(&fields);
    event->blocked_ns = parspan_cursor_number(&fields);
    uint64_t pause_ticks = parspan_cursor_number(&fields);
    event->probe_ticks = parspan_cursor_number(&fields);
    return pause_ticks;
  case PARSPAN_RECORD_PAUSE:
    return parspan_cursor_number(&fields);
  case PARSPAN_RECORD_COUNTS:
    event->counts = fields;
    return 0;
  default:
    decoder->unknown_records++;
    return 0;
  }
}

/* Turns a short form into the event that it stands for. */
static inline void parspan_decoder_expand(ParspanDecoder *decoder, ParspanEvent *event) {
  unsigned low = event->tag % PARSPAN_SHORT_FORMS;
  if (event->tag == PARSPAN_EVENT_SPAWN_BEGUN) {
    event->tag = PARSPAN_EVENT_SPAWN;
    decoder->owes_begin = !decoder->cursor.overrun;
  } else if (event->tag == PARSPAN_EVENT_SPAWN_GROUP) {
    decoder->tokens[parspan_token_slot(event->operands[1])] = event->operands[1];
  } else if (event->tag - low == PARSPAN_EVENT_BEGIN_SHORT) {
    event->tag = PARSPAN_EVENT_BEGIN_OWN;
    event->operands[0] = low;
  } else if (event->tag - low == PARSPAN_EVENT_CONTINUE_SHORT) {
    event->tag = PARSPAN_EVENT_CONTINUE;
    event->operands[1] = decoder->tokens[low];
  }
}

static inline bool parspan_decoder_pay_begin(ParspanDecoder *decoder, ParspanEvent *event) {
  decoder->owes_begin = false;
  event->tag = PARSPAN_EVENT_BEGIN_LAST;
  event->ticks = event->resume_ticks = decoder->ticks;
  event->cycles_plus_one = decoder->has_cycles;
  return true;
}

/* False at the end of the chunk, or with `cursor.overrun` set where a record is cut short. */
static inline bool parspan_decoder_next(ParspanDecoder *decoder, ParspanEvent *event) {
  ParspanCursor *cursor = &decoder->cursor;
  uint64_t pause_ticks = 0;
  event->has_clock = false;
  event->counts.at = NULL;
  if (decoder->owes_begin)
    return parspan_decoder_pay_begin(decoder, event);
  while (cursor->at < cursor->end && !cursor->overrun) {
    uint8_t tag = *cursor->at++;
    unsigned shape = PARSPAN_TAG_SHAPE(tag);
    if (G_UNLIKELY(shape == PARSPAN_SHAPE_SIZED)) {
      pause_ticks += parspan_decoder_take_record(decoder, tag, event);
      continue;
    }
    event->tag = tag;
    event->ticks = decoder->ticks + parspan_cursor_number(cursor);
    event->resume_ticks = decoder->ticks = event->ticks + pause_ticks;
    event->cycles_plus_one = decoder->has_cycles ? parspan_cursor_number(cursor) : 0;
    for (unsigned i = 0; i < shape; i++)
      event->operands[i] = parspan_cursor_number(cursor);
    if (parspan_tag_has_address(tag))
      event->operands[shape - 1] = decoder->address += parspan_unzigzag(event->operands[shape - 1]);
    parspan_decoder_expand(decoder, event);
    return !cursor->overrun;
  }
  return false;
}
