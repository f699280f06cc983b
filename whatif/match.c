/* Places of one kind in one function are aligned in their order, as lines of text are, so that code
 * that moved still matches. What is left over is tried again with less in common. */
#include "whatif/match.h"

#include "format/names.h"

#include <string.h>

/* A larger group is matched only where the positions are the same. */
#define MOST_PAIRS (1U << 22)
/* Ratios of the lighter place to the heavier. */
#define UNLIKE 0.6
#define ALIKE 0.8

enum {
  BY_FOLDER = 1,
  BY_FILE = 2,
  BY_FUNCTION = 4,
  BY_POSITION = 8,
};

typedef struct {
  const GArray *sides[2];
  uint32_t *partners[2];
} Matching;

/* Indices of landmarks on each side, by position. */
typedef struct {
  GArray *sides[2];
} Group;

ParspanLandmark parspan_site_landmark(const ParspanSites *sites, const ParspanSite *site,
                                      const char *kind, const ParspanSiteCost *cost) {
  bool is_serial = site->kind == PARSPAN_SITE_SERIAL;
  const ParspanSite *place = is_serial ? &sites->at[site->before] : site;
  g_autofree char *kinds = site->shares_place
                               ? g_strdup_printf("%s %u", kind, site->stage)
                               : g_strconcat(kind, is_serial ? " before " : NULL,
                                             parspan_site_kind_name(place->kind), NULL);
  return (ParspanLandmark){.kind = g_intern_string(kinds),
                           .file = place->name.file ? place->name.file : place->module,
                           .function = place->name.function,
                           .position = place->name.file ? place->name.line : (int64_t)place->offset,
                           .count = cost->instances,
                           .weight = (double)cost->own_work_ns};
}

GArray *parspan_trial_landmarks(const ParspanTrial *trial) {
  const ParspanSites *sites = trial->scenario->run->sites;
  GArray *marks = g_array_new(FALSE, FALSE, sizeof(ParspanLandmark));
  for (uint32_t i = 0; i < sites->count; i++) {
    ParspanLandmark mark =
        parspan_site_landmark(sites, &sites->at[i], parspan_site_kind_name(sites->at[i].kind),
                              &trial->evaluation->sites[i]);
    mark.file = g_intern_string(mark.file);
    mark.function = g_intern_string(mark.function);
    g_array_append_val(marks, mark);
  }
  return marks;
}

static void group_free(void *data) {
  Group *group = data;
  g_array_unref(group->sides[0]);
  g_array_unref(group->sides[1]);
  g_free(group);
}

/* NULL if the landmark has nothing left to be known by. */
static char *key_of(const ParspanLandmark *mark, unsigned by) {
  const char *file = !mark->file || !(by & BY_FILE) ? ""
                     : by & BY_FOLDER               ? mark->file
                                                    : basename(mark->file);
  if (!(by & BY_FILE) && !mark->function)
    return NULL;
  return g_strdup_printf("%s\n%s\n%s\n%" G_GINT64_FORMAT, mark->kind, file,
                         by & BY_FUNCTION && mark->function ? mark->function : "",
                         by & BY_POSITION ? mark->position : 0);
}

static GHashTable *group_unmatched(const Matching *matching, unsigned by) {
  GHashTable *groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, group_free);
  for (int side = 0; side < 2; side++) {
    for (uint32_t i = 0; i < matching->sides[side]->len; i++) {
      g_autofree char *key = key_of(&g_array_index(matching->sides[side], ParspanLandmark, i), by);
      if (!key || matching->partners[side][i] != PARSPAN_NO_MATCH)
        continue;
      Group *group = g_hash_table_lookup(groups, key);
      if (!group) {
        group = g_new(Group, 1);
        *group =
            (Group){{g_array_new(FALSE, FALSE, sizeof i), g_array_new(FALSE, FALSE, sizeof i)}};
        g_hash_table_insert(groups, g_steal_pointer(&key), group);
      }
      g_array_append_val(group->sides[side], i);
    }
  }
  return groups;
}

static int by_position(const void *a, const void *b, void *marks) {
  int64_t first = g_array_index((GArray *)marks, ParspanLandmark, *(const uint32_t *)a).position;
  int64_t second = g_array_index((GArray *)marks, ParspanLandmark, *(const uint32_t *)b).position;
  return (first > second) - (first < second);
}

static const ParspanLandmark *member(const Matching *matching, const Group *group, int side,
                                     guint i) {
  return &g_array_index(matching->sides[side], ParspanLandmark,
                        g_array_index(group->sides[side], uint32_t, i));
}

/* Where neighbours are as far away on both sides, the code around them has moved as one. */
static bool keeps_distance(const Matching *matching, const Group *group, guint i, guint j,
                           int step) {
  guint next_i = i + (guint)step;
  guint next_j = j + (guint)step;
  return next_i < group->sides[0]->len && next_j < group->sides[1]->len &&
         member(matching, group, 0, next_i)->position - member(matching, group, 0, i)->position ==
             member(matching, group, 1, next_j)->position - member(matching, group, 1, j)->position;
}

static double weight_ratio(const ParspanLandmark *base, const ParspanLandmark *new) {
  double most = MAX(base->weight, new->weight);
  return most > 0 ? MIN(base->weight, new->weight) / most : 1;
}

static float likeness(const Matching *matching, const Group *group, guint i, guint j) {
  const ParspanLandmark *base = member(matching, group, 0, i);
  const ParspanLandmark *new = member(matching, group, 1, j);
  return (float)(1 + 1.5 * (base->position == new->position) + (base->count == new->count) +
                 (keeps_distance(matching, group, i, j, -1) ||
                  keeps_distance(matching, group, i, j, 1)) +
                 2 * weight_ratio(base, new));
}

static void pair(Matching *matching, const Group *group, guint i, guint j) {
  uint32_t base = g_array_index(group->sides[0], uint32_t, i);
  uint32_t new = g_array_index(group->sides[1], uint32_t, j);
  matching->partners[0][base] = new;
  matching->partners[1][new] = base;
}

/* best[i][j] is the greatest likeness of the first i and the first j. */
static void align(Matching *matching, const Group *group) {
  guint rows = group->sides[0]->len;
  guint columns = group->sides[1]->len;
  g_autofree float *cells = g_new0(float, (size_t)(rows + 1) * (columns + 1));
  float(*best)[columns + 1] = (void *)cells;
  for (guint i = 1; i <= rows; i++)
    for (guint j = 1; j <= columns; j++)
      best[i][j] = MAX(best[i - 1][j - 1] + likeness(matching, group, i - 1, j - 1),
                       MAX(best[i - 1][j], best[i][j - 1]));
  for (guint i = rows, j = columns; i > 0 && j > 0;) {
    if (best[i][j] == best[i - 1][j])
      i--;
    else if (best[i][j] == best[i][j - 1])
      j--;
    else
      pair(matching, group, --i, --j);
  }
}

static const ParspanLandmark *partner_of(const Matching *matching, const Group *group, guint i) {
  uint32_t partner = matching->partners[0][g_array_index(group->sides[0], uint32_t, i)];
  return partner == PARSPAN_NO_MATCH ? NULL
                                     : &g_array_index(matching->sides[1], ParspanLandmark, partner);
}

static bool is_ill_paired(const Matching *matching, const Group *group, guint i) {
  const ParspanLandmark *partner = partner_of(matching, group, i);
  return partner && weight_ratio(member(matching, group, 0, i), partner) < UNLIKE;
}

/* Two places that would each have taken on just the other's weight have changed their order. */
static void cross_reordered(Matching *matching, const Group *group) {
  for (guint i = 0; i < group->sides[0]->len; i++) {
    for (guint j = i + 1; j < group->sides[0]->len && is_ill_paired(matching, group, i); j++) {
      if (!is_ill_paired(matching, group, j) ||
          weight_ratio(member(matching, group, 0, i), partner_of(matching, group, j)) < ALIKE ||
          weight_ratio(member(matching, group, 0, j), partner_of(matching, group, i)) < ALIKE)
        continue;
      uint32_t bases[] = {g_array_index(group->sides[0], uint32_t, i),
                          g_array_index(group->sides[0], uint32_t, j)};
      uint32_t news[] = {matching->partners[0][bases[1]], matching->partners[0][bases[0]]};
      for (int k = 0; k < 2; k++) {
        matching->partners[0][bases[k]] = news[k];
        matching->partners[1][news[k]] = bases[k];
      }
    }
  }
}

static void match_group(void *key, void *value, void *data) {
  Matching *matching = data;
  Group *group = value;
  for (int side = 0; side < 2; side++)
    g_array_sort_with_data(group->sides[side], by_position, (void *)matching->sides[side]);
  guint count = group->sides[0]->len;
  if (count == group->sides[1]->len &&
      member(matching, group, 0, 0)->position == member(matching, group, 1, 0)->position &&
      member(matching, group, 0, count - 1)->position ==
          member(matching, group, 1, count - 1)->position)
    for (guint i = 0; i < count; i++)
      pair(matching, group, i, i);
  else if ((uint64_t)count * group->sides[1]->len <= MOST_PAIRS)
    align(matching, group);
  if ((uint64_t)count * count <= MOST_PAIRS)
    cross_reordered(matching, group);
}

uint32_t *parspan_landmarks_match(const GArray *base, const GArray *new) {
  static const unsigned passes[] = {BY_FOLDER | BY_FILE | BY_FUNCTION, BY_FILE | BY_FUNCTION,
                                    BY_FILE | BY_POSITION, BY_FUNCTION, BY_FILE};
  Matching matching = {.sides = {base, new}};
  for (int side = 0; side < 2; side++) {
    size_t size = (matching.sides[side]->len + 1) * sizeof(uint32_t);
    matching.partners[side] = memset(g_malloc(size), 0xff, size);
  }
  for (size_t i = 0; i < G_N_ELEMENTS(passes); i++) {
    g_autoptr(GHashTable) groups = group_unmatched(&matching, passes[i]);
    g_hash_table_foreach(groups, match_group, &matching);
  }
  g_free(matching.partners[0]);
  return matching.partners[1];
}

static bool has_builds_of(const ParspanPart *part, const ParspanPart *other) {
  for (guint i = 1; i < other->modules->len; i++) {
    const ParspanRecordedModule *wanted = &g_array_index(other->modules, ParspanRecordedModule, i);
    bool is_found = !wanted->path;
    for (guint j = 1; !is_found && j < part->modules->len; j++) {
      const ParspanRecordedModule *own = &g_array_index(part->modules, ParspanRecordedModule, j);
      is_found = own->path && g_bytes_equal(own->build_id, wanted->build_id) &&
                 (g_bytes_get_size(own->build_id) || own->modified_s == wanted->modified_s);
    }
    if (!is_found)
      return false;
  }
  return true;
}

bool parspan_parts_share_build(const ParspanPart *first, const ParspanPart *second) {
  return has_builds_of(first, second) || has_builds_of(second, first);
}
