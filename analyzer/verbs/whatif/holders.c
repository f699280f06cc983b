/* Tables of what holds the critical path, before and after the changes. */
#include "verbs/whatif/whatif.h"

#define SHOWN_ROWS 6U
#define SHOWN_SHARE 0.02

/* Something that holds part of the critical path, before or after. */
typedef struct {
  uint64_t critical_ns[2];
  char *name;
} Holder;

static void clear_holder(void *holder) {
  g_free(((Holder *)holder)->name);
}

static void add_holder(GArray *holders, GHashTable *places, const void *key, int side,
                       uint64_t critical_ns, const char *name) {
  guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
  if (!critical_ns)
    return;
  if (!place) {
    place = g_array_append_vals(holders, &(Holder){.name = g_strdup(name)}, 1)->len;
    g_hash_table_insert(places, (void *)key, GUINT_TO_POINTER(place));
  }
  g_array_index(holders, Holder, place - 1).critical_ns[side] = critical_ns;
}

typedef void Gather(GArray *holders, GHashTable *places, const ParspanReport *report, int side);

static void gather_sites(GArray *holders, GHashTable *places, const ParspanReport *report,
                         int side) {
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    g_autofree char *name = parspan_row_describe(row);
    add_holder(holders, places, row->site, side, row->cost.critical_ns, name);
  }
}

static void gather_regions(GArray *holders, GHashTable *places, const ParspanReport *report,
                           int side) {
  for (guint i = 0; i < report->regions->len; i++) {
    const ParspanRegionRow *row = &g_array_index(report->regions, ParspanRegionRow, i);
    add_holder(holders, places, row->name, side, row->critical_ns, row->name);
  }
}

static void gather_functions(GArray *holders, GHashTable *places, const ParspanReport *report,
                             int side) {
  for (guint i = 0; i < report->functions->len; i++) {
    const ParspanCodeRow *row = &g_array_index(report->functions, ParspanCodeRow, i);
    add_holder(holders, places, row->spot, side, row->critical_ns, row->spot->function);
  }
}

static double greater_share(const Holder *holder, const ParspanWhatif *whatif) {
  return MAX(parspan_ratio(holder->critical_ns[0], whatif->before->span_ns),
             parspan_ratio(holder->critical_ns[1], whatif->after->span_ns));
}

static int by_share(const void *a, const void *b, void *whatif) {
  return (greater_share(a, whatif) < greater_share(b, whatif)) -
         (greater_share(a, whatif) > greater_share(b, whatif));
}

static void put_holders(ParspanDocument *document, const ParspanWhatif *whatif, Gather *gather,
                        const char *heading) {
  g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(Holder));
  g_array_set_clear_func(holders, clear_holder);
  g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
  gather(holders, places, whatif->before, 0);
  gather(holders, places, whatif->after, 1);
  g_array_sort_with_data(holders, by_share, (void *)whatif);
  ParspanItem *list = parspan_put_list(document, NULL, .heading = heading, .most = SHOWN_ROWS);
  for (guint i = 0; i < holders->len; i++) {
    const Holder *holder = &g_array_index(holders, Holder, i);
    ParspanItem *row =
        parspan_put_object(list, NULL, .is_minor = greater_share(holder, whatif) < SHOWN_SHARE);
    parspan_put_place(row, NULL, holder->name, .heading = "");
    parspan_put_time(row, NULL, holder->critical_ns[0], .heading = "before",
                     .whole = (double)whatif->before->span_ns, .is_hot = true);
    parspan_put_time(row, NULL, holder->critical_ns[1], .heading = "after",
                     .whole = (double)whatif->after->span_ns, .is_hot = true);
  }
}

void parspan_whatif_put_holders(ParspanDocument *document, const ParspanWhatif *whatif) {
  put_holders(document, whatif, gather_sites, "Critical path by site");
  put_holders(document, whatif, gather_regions, "By region");
  put_holders(document, whatif, gather_functions, "By function");
}
