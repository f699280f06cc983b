/* Gives each sample to the strand that its thread was running. The others fell in the runtime. */
#include "profile/builder/state.h"

static void point_at_samples(Stream *stream) {
  stream->sample = (const ParspanSample *)stream->samples->data;
  stream->samples_end = stream->sample ? stream->sample + stream->samples->len : NULL;
}

void parspan_hits_start(ParspanBuilder *builder, Stream *stream) {
  const ParspanSamples *samples = builder->part->samples;
  GArray *own = samples ? g_hash_table_lookup(samples->by_stream, as_key(stream->number)) : NULL;
  stream->samples = own ? g_array_copy(own) : g_array_new(FALSE, FALSE, sizeof(ParspanSample));
  point_at_samples(stream);
}

void parspan_hits_add(Stream *stream, ParspanSample sample) {
  if (stream->sample)
    g_array_remove_range(stream->samples, 0,
                         (guint)(stream->sample - (const ParspanSample *)stream->samples->data));
  g_array_append_val(stream->samples, sample);
  point_at_samples(stream);
}

void parspan_hits_take(ParspanBuilder *builder, Stream *stream, const Interval *interval) {
  for (; stream->sample < stream->samples_end && stream->sample->time_ns <= interval->end_ns;
       stream->sample++) {
    const ParspanSample *sample = stream->sample;
    if (sample->time_ns + interval->wall_ns < interval->end_ns)
      continue;
    PARSPAN_VECTOR_PUSH(builder->graph->hits, stream->top->strand, sample->stack,
                        stream->locks.count > 0, 1, sample->weight_ns);
    ParspanGlimpse glimpse = sample->glimpse;
    parspan_glimpse_end_window(&glimpse, sample->time_ns, stream->event_ns);
    if (glimpse.pages[0] || glimpse.window.end)
      PARSPAN_VECTOR_PUSH(builder->graph->glimpses, stream->top->strand, sample->time_ns, glimpse);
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
