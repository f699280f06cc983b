#include "profile/run.h"

#include "profile/symbols.h"

ParspanRun *parspan_run_new(ParspanPart *part, ParspanPhase phase, ParspanProgressFunc progress,
                            void *data, GError **error) {
  parspan_part_name_sites(part);
  g_autoptr(ParspanRun) run = g_new(ParspanRun, 1);
  *run = (ParspanRun){part, phase, parspan_sites_new(part)};
  run->graph = parspan_graph_build(part, run->sites, phase, progress, data, error);
  if (!run->graph)
    return NULL;
  run->origins = parspan_origins_new(part->samples);
  run->mixes = parspan_mixes_new(run->graph);
  return g_steal_pointer(&run);
}

void parspan_run_free(ParspanRun *run) {
  g_clear_pointer(&run->mixes, parspan_mixes_free);
  g_clear_pointer(&run->origins, parspan_origins_free);
  g_clear_pointer(&run->graph, parspan_graph_free);
  parspan_sites_free(run->sites);
  parspan_part_free(run->part);
  g_free(run);
}
