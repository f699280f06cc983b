#include "launcher/follow/snapshot.h"

#include "format/writer.h"
#include "profile/fields.h"
#include "profile/fold/stored.h"
#include "profile/found.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Every site has its name, even an empty one, since the graph's sites are merged by name. */
static GByteArray *gather_facts(const ParspanFoldedPart *folded) {
  const ParspanPart *part = folded->part;
  uint8_t mask[PARSPAN_TEXT_MAX] = {0};
  for (guint cpu = 0; cpu < part->cpu_users->len; cpu++)
    mask[cpu / 8] |= (g_array_index(part->cpu_users, uint32_t, cpu) > 0) << cpu % 8;
  GByteArray *facts =
      g_byte_array_append(g_byte_array_new(), folded->facts->data, folded->facts->len);
  parspan_records_append(
      facts, PARSPAN_RECORD_AFFINITY,
      PARSPAN_FIELDS(PARSPAN_NUMBER(0), parspan_field_bytes(mask, part->cpu_users->len / 8)));
  for (guint i = 1; i < part->sites->len; i++)
    parspan_records_append_name(facts, i, &g_array_index(part->sites, ParspanRecordedSite, i).name);
  parspan_records_append_all_found(facts, part);
  return facts;
}

/* The first chunk has the part's first anchor, so that the rate of ticks is over the whole run. */
static int write_chunks(ParspanWriter *writer, const ParspanFoldedPart *folded) {
  g_autoptr(GByteArray) facts = gather_facts(folded);
  g_autoptr(GByteArray) graph = g_byte_array_new();
  parspan_graph_store(folded->graph, &folded->totals, graph);
  int error = parspan_writer_add_facts(writer, facts->data, facts->len, &folded->clocks);
  return error ? error : parspan_writer_add_facts(writer, graph->data, graph->len, NULL);
}

int parspan_snapshot_write(const ParspanFoldedPart *folded, uint64_t *size) {
  g_autofree char *folder = g_path_get_dirname(folded->part->path);
  g_autofree char *path = parspan_part_snapshot_path(folded->part->path);
  ParspanWriter writer;
  int error = parspan_writer_create(&writer, folder, ".new" PARSPAN_SNAPSHOT_SUFFIX);
  if (error)
    return error;
  writer.header->stop_errno = (uint32_t)folded->stop_errno;
  parspan_exchange_of(writer.header)->is_dismissed = folded->part->is_dismissed;
  error = write_chunks(&writer, folded);
  *size = writer.header->size;
  parspan_writer_close(&writer);
  if (!error && rename(writer.path, path) != 0)
    error = errno;
  if (error)
    unlink(writer.path);
  return error;
}
