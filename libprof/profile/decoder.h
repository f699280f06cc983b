/* Decodes one chunk's events. Inline, since it runs several times for every task. */
#pragma once

#include "format/encoding.h"
#include "profile/part.h"

#include <string.h>

typedef struct {
  uint8_t tag;
  bool is_bare;         /* no record stood before it */
  uint64_t operands[2]; /* an address step is already an address */
  uint64_t ticks;
  uint64_t cycles_plus_one; /* 0: not counted */

  /* From the clock record before the event, where there is one. */
  bool has_clock;
  uint64_t cpu_ns;
  uint64_t blocked_ns;
  uint64_t speed_test_ticks;

  uint64_t resume_ticks; /* when the recorder went back to the program */
  ParspanCursor counts;  /* the fields of its COUNTS record; `at` is NULL if it has none */
  ParspanCursor holds;   /* likewise, of its HOLDS record */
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
  decoder->cursor = (ParspanCursor){
      .at = chunk->records, .end = chunk->records + chunk->header.length, .overrun = false};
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

static inline bool parspan_decoder_is_at_record(const ParspanDecoder *decoder) {
  const ParspanCursor *cursor = &decoder->cursor;
  return cursor->at < cursor->end && PARSPAN_TAG_SHAPE(*cursor->at) == PARSPAN_SHAPE_SIZED;
}

/* Takes the records that stand before an event, and returns the ticks of pause that they give. */
uint64_t parspan_decoder_take_records(ParspanDecoder *decoder, ParspanEvent *event);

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

static inline void parspan_event_make_bare(ParspanEvent *event) {
  if (G_UNLIKELY(!event->is_bare)) {
    event->is_bare = true;
    event->has_clock = false;
    event->counts.at = event->holds.at = NULL;
  }
}

/* Gives the second half of a SPAWN_BEGUN, if that is due. */
static inline bool parspan_decoder_pay_begin(ParspanDecoder *decoder, ParspanEvent *event) {
  if (!decoder->owes_begin)
    return false;
  decoder->owes_begin = false;
  parspan_event_make_bare(event);
  event->tag = PARSPAN_EVENT_BEGIN_LAST;
  event->ticks = event->resume_ticks = decoder->ticks;
  event->cycles_plus_one = decoder->has_cycles;
  return true;
}

/* False at the end of the chunk, or with `cursor.overrun` set where a record is cut short. */
__attribute__((always_inline)) static inline bool parspan_decoder_next(ParspanDecoder *decoder,
                                                                       ParspanEvent *event) {
  if (parspan_decoder_pay_begin(decoder, event))
    return true;
  parspan_event_make_bare(event);
  uint64_t pause_ticks = G_UNLIKELY(parspan_decoder_is_at_record(decoder))
                             ? parspan_decoder_take_records(decoder, event)
                             : 0;
  ParspanCursor cursor = decoder->cursor; /* a copy can stay in registers */
  if (G_UNLIKELY(cursor.at == cursor.end || cursor.overrun))
    return false;
  uint8_t tag = event->tag = *cursor.at++;
  unsigned shape = PARSPAN_TAG_SHAPE(tag);
  event->ticks = decoder->ticks + parspan_cursor_number(&cursor);
  event->resume_ticks = decoder->ticks = event->ticks + pause_ticks;
  event->cycles_plus_one = G_UNLIKELY(decoder->has_cycles) ? parspan_cursor_number(&cursor) : 0;
  if (shape > 0) {
    event->operands[0] = parspan_cursor_number(&cursor);
    if (shape > 1)
      event->operands[1] = parspan_cursor_number(&cursor);
    if (parspan_tag_has_address(tag))
      event->operands[shape - 1] = decoder->address += parspan_unzigzag(event->operands[shape - 1]);
  }
  decoder->cursor.at = cursor.at;
  decoder->cursor.overrun = cursor.overrun;
  if (tag >= PARSPAN_EVENT_BEGIN_SHORT)
    parspan_decoder_expand(decoder, event);
  return !cursor.overrun;
}
