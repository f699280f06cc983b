#include "profile/decoder.h"

static uint64_t take_record(ParspanDecoder *decoder, ParspanEvent *event) {
  uint8_t tag = *decoder->cursor.at++;
  ParspanCursor fields = parspan_cursor_bytes(&decoder->cursor);
  switch (tag) {
  case PARSPAN_RECORD_CLOCK:
    event->has_clock = true;
    event->cpu_ns = parspan_cursor_number(&fields);
    event->blocked_ns = parspan_cursor_number(&fields);
    uint64_t pause_ticks = parspan_cursor_number(&fields);
    event->speed_test_ticks = parspan_cursor_number(&fields);
    return pause_ticks;
  case PARSPAN_RECORD_PAUSE:
    return parspan_cursor_number(&fields);
  case PARSPAN_RECORD_COUNTS:
    event->counts = fields;
    return 0;
  case PARSPAN_RECORD_HOLDS:
    event->holds = fields;
    return 0;
  default:
    decoder->unknown_records++;
    return 0;
  }
}

uint64_t parspan_decoder_take_records(ParspanDecoder *decoder, ParspanEvent *event) {
  uint64_t pause_ticks = 0;
  event->is_bare = false;
  while (parspan_decoder_is_at_record(decoder) && !decoder->cursor.overrun)
    pause_ticks += take_record(decoder, event);
  return pause_ticks;
}
