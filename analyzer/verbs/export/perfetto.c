/* Chrome's trace format. Events are printed directly, since a tree of them all would be large. */
#include "verbs/export/trace.h"

#include "render/json.h"
#include "render/render.h"

#include <inttypes.h>
#include <string.h>

/* The format's times are in microseconds. */
#define US_FORMAT "%" PRIu64 ".%03u"
#define US(ns) (ns) / 1000, (unsigned)((ns) % 1000)

typedef struct {
  GString *out;
  uint32_t pid; /* counting from 1, since ranks on two hosts may have the same real one */
  uint64_t origin_ns;
  uint64_t shift_ns;
  uint64_t n_arrows;
} Writer;

static char *quote(const char *text) {
  g_autofree char *printable = parspan_text_printable(text);
  g_autoptr(JsonNode) node = json_node_init_string(json_node_alloc(), printable);
  return json_to_string(node, FALSE);
}

/* Viewers sort tracks by this, and Perfetto takes 0 for the kernel's idle thread. */
static uint64_t tid_of(uint32_t stream) {
  return stream == PARSPAN_CRITICAL_STREAM ? 1
         : stream == PARSPAN_JOB_STREAM    ? INT32_MAX
                                           : (uint64_t)stream + 1;
}

static void begin_event(Writer *writer, char phase, uint32_t stream) {
  bool is_first = writer->out->str[writer->out->len - 1] == '[';
  g_string_append_printf(writer->out, "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%" PRIu64,
                         is_first ? "" : ",", phase, writer->pid, tid_of(stream));
}

static void add_name(Writer *writer, uint32_t stream, const char *what, const char *name) {
  g_autofree char *quoted = quote(name);
  begin_event(writer, 'M', stream);
  g_string_append_printf(writer->out, ",\"name\":\"%s\",\"args\":{\"name\":%s}}", what, quoted);
}

static void add_names(Writer *writer, const ParspanTimeline *timeline) {
  add_name(writer, PARSPAN_CRITICAL_STREAM, "process_name", timeline->name);
  add_name(writer, PARSPAN_CRITICAL_STREAM, "thread_name", "Critical path");
  for (guint i = 1; i < timeline->streams->len; i++) {
    uint32_t stream = g_array_index(timeline->streams, uint32_t, i);
    g_autofree char *name = g_strdup_printf("Thread %u", stream - 1);
    add_name(writer, stream, "thread_name", name);
  }
}

/* Viewers add times in floating point, and nest slices that then seem to overlap. So each ends a
 * nanosecond early. */
static uint64_t length_ns(const ParspanSlice *slice) {
  return MAX(slice->end_ns - slice->start_ns, 1) - 1;
}

static void add_slice(Writer *writer, uint32_t stream, const ParspanSlice *slice,
                      const char *title) {
  g_autofree char *name = g_strconcat(slice->is_merged ? "merged: " : "", title, NULL);
  g_autofree char *quoted = quote(name);
  begin_event(writer, 'X', stream);
  g_string_append_printf(writer->out,
                         ",\"cat\":\"%s\",\"name\":%s,\"ts\":" US_FORMAT ",\"dur\":" US_FORMAT
                         ",\"args\":{\"busy_ns\":%" PRIu64,
                         slice->track                   ? "code"
                         : stream == PARSPAN_JOB_STREAM ? "job"
                                                        : "critical",
                         quoted, US(slice->start_ns + writer->shift_ns), US(length_ns(slice)),
                         slice->busy_ns);
  if (!slice->track)
    g_string_append_printf(writer->out, ",\"critical_ns\":%" PRIu64, slice->critical_ns);
  g_string_append(writer->out, "}}");
}

static void add_arrow_end(Writer *writer, char phase, uint32_t stream, uint64_t ns) {
  begin_event(writer, phase, stream);
  g_string_append_printf(writer->out,
                         ",\"cat\":\"code\",\"name\":\"edge\",\"bp\":\"e\",\"id\":%" PRIu64
                         ",\"ts\":" US_FORMAT "}",
                         writer->n_arrows, US(ns + writer->shift_ns));
}

/* An arrow's end belongs to the slice that encloses it, so it is kept off the boundary. */
static uint64_t inset_ns(const ParspanTraceEntry *trace_entry) {
  return MIN((trace_entry->end_ns - trace_entry->start_ns) / 2, 2);
}

static void add_timeline(Writer *writer, const ParspanTimeline *timeline) {
  add_names(writer, timeline);
  for (guint i = 0; i < timeline->slices->len; i++) {
    const ParspanSlice *slice = &g_array_index(timeline->slices, ParspanSlice, i);
    add_slice(writer, g_array_index(timeline->streams, uint32_t, slice->track), slice,
              timeline->titles->pdata[slice->site]);
  }
  for (guint i = 0; i < timeline->arrows->len; i++) {
    const ParspanArrow *arrow = &g_array_index(timeline->arrows, ParspanArrow, i);
    writer->n_arrows++;
    add_arrow_end(writer, 's', arrow->from.stream, arrow->from.end_ns - inset_ns(&arrow->from));
    add_arrow_end(writer, 'f', arrow->to.stream, arrow->to.start_ns + inset_ns(&arrow->to));
  }
}

/* 0 if no process knows when it began. */
static uint64_t first_birth_ns(const GPtrArray *timelines) {
  uint64_t first_ns = 0;
  for (guint i = 0; i < timelines->len; i++) {
    uint64_t birth_ns = ((const ParspanTimeline *)timelines->pdata[i])->birth_real_ns;
    if (birth_ns && (!first_ns || birth_ns < first_ns))
      first_ns = birth_ns;
  }
  return first_ns;
}

static void enter(Writer *writer, const GPtrArray *timelines, guint index) {
  const ParspanTimeline *timeline = timelines->pdata[index];
  writer->pid = index + 1;
  writer->shift_ns = MAX(timeline->birth_real_ns, writer->origin_ns) - writer->origin_ns;
}

/* An arrow leads from each stretch to the next, unless the hosts' clocks put that earlier. */
static void add_job_arrow(Writer *writer, const GPtrArray *timelines,
                          const ParspanTracedStretch *from, const ParspanTracedStretch *to) {
  ParspanTraceEntry ends[] = {
      {.start_ns = from->stretch->start_ns, .end_ns = from->stretch->end_ns},
      {.start_ns = to->stretch->start_ns, .end_ns = to->stretch->end_ns}};
  enter(writer, timelines, to->timeline);
  uint64_t arrival_ns = ends[1].start_ns + writer->shift_ns;
  enter(writer, timelines, from->timeline);
  if (ends[0].start_ns + writer->shift_ns >= arrival_ns)
    return;
  writer->n_arrows++;
  add_arrow_end(writer, 's', PARSPAN_JOB_STREAM,
                MIN(ends[0].end_ns - inset_ns(&ends[0]), arrival_ns - writer->shift_ns));
  enter(writer, timelines, to->timeline);
  add_arrow_end(writer, 'f', PARSPAN_JOB_STREAM, ends[1].start_ns + inset_ns(&ends[1]));
}

static void add_job_path(Writer *writer, const ParspanTrace *trace) {
  g_autofree bool *is_named = g_new0(bool, trace->timelines->len);
  for (guint i = 0; i < trace->job_path->len; i++) {
    const ParspanTracedStretch *own = &g_array_index(trace->job_path, ParspanTracedStretch, i);
    const ParspanRankStretch *stretch = own->stretch;
    enter(writer, trace->timelines, own->timeline);
    if (!is_named[own->timeline])
      add_name(writer, PARSPAN_JOB_STREAM, "thread_name", "The job's critical path");
    is_named[own->timeline] = true;
    add_slice(writer, PARSPAN_JOB_STREAM,
              &(ParspanSlice){.start_ns = stretch->start_ns,
                              .end_ns = stretch->end_ns,
                              .busy_ns = stretch->critical_ns,
                              .critical_ns = stretch->critical_ns},
              stretch->place + strlen("the "));
    if (i && own[-1].stretch + 1 == stretch)
      add_job_arrow(writer, trace->timelines, own - 1, own);
  }
}

char *parspan_trace_to_perfetto(const ParspanTrace *trace, const GPtrArray *warnings) {
  const GPtrArray *timelines = trace->timelines;
  Writer writer = {.out = g_string_new("{\"traceEvents\":["),
                   .origin_ns = first_birth_ns(timelines)};
  for (guint i = 0; i < timelines->len; i++) {
    enter(&writer, timelines, i);
    add_timeline(&writer, timelines->pdata[i]);
  }
  add_job_path(&writer, trace);
  g_autoptr(ParspanDocument) document = parspan_document_new("parspan.export/1", NULL);
  parspan_put_warnings(document, warnings);
  g_autofree char *about = parspan_document_to_json(document);
  g_string_append_printf(writer.out, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":%s}\n", about);
  return g_string_free(writer.out, FALSE);
}
