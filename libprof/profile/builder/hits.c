/* Gives each sample to the strand that its thread was running. The others fell in the runtime. */
#include "profile/builder/state.h"

void parspan_hits_start(ParspanBuilder *builder, Stream *stream, uint32_t number) {
  const ParspanSamples *samples = builder->part->samples;
  const GArray *own = samples ? g_hash_table_lookup(samples->by_stream, as_key(number)) : NULL;
  if (own && own->len) {
    stream->sample = (const ParspanSample *)own->data;
    stream->samples_end = stream->sample + own->len;
  }
}

void parspan_hits_take(ParspanBuilder *builder, Stream *stream, const Interval *interval) {
  for (; stream->sample < stream->samples_end && stream->sample->time_ns <= interval->end_ns;
       stream->sample++) {
    const ParspanSample *sample = stream->sample;
    if (sample->time_ns + interval->wall_ns >= interval->end_ns)
      PARSPAN_VECTOR_PUSH(builder->graph->hits, stream->top->strand, sample->stack,
                          stream->locks.count > 0, 1, sample->weight_ns);
  }
}

Interval parspan_hits_tail(const Stream *stream) {
  Interval tail = {.end_ns = stream->now_ns};
  for (const ParspanSample *sample = stream->sample; sample < stream->samples_end; sample++) {
    if (sample->time_ns > stream->now_ns) {
      tail.cost_ns += sample->weight_ns;
      tail.end_ns = sample->time_ns;
    }
  }
  tail.wall_ns = tail.end_ns - stream->now_ns;
  tail.cost_ns = MIN(tail.cost_ns, tail.wall_ns);
  return tail;
}
