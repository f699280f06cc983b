/* Reads the facts stream. */
#include "profile/part.h"

#include "profile/command.h"
#include "profile/found.h"

/* Before format 1.2, secrets were stored. */
static GStrv words(ParspanCursor *fields) {
  ParspanCursor bytes = parspan_cursor_bytes(fields);
  return parspan_command_split_masked((const char *)bytes.at, (size_t)(bytes.end - bytes.at));
}

/* The element that the next field numbers, or NULL if that is past the format's limit. */
static void *numbered(ParspanPart *part, GArray *array, ParspanCursor *fields, uint32_t limit) {
  uint32_t index = parspan_cursor_small(fields);
  if (index == 0 || index >= limit) {
    part->damaged = true;
    return NULL;
  }
  if (index >= array->len)
    g_array_set_size(array, index + 1);
  return array->data + (size_t)index * g_array_get_element_size(array);
}

static void read_process(ParspanPart *part, ParspanCursor *fields) {
  part->pid = parspan_cursor_number(fields);
  uint32_t clock = parspan_cursor_small(fields);
  part->clock = clock && clock < PARSPAN_N_CLOCKS ? (ParspanClock)clock : PARSPAN_CLOCK_CPU;
  part->birth_ticks = parspan_cursor_number(fields);
  part->preloaded = parspan_cursor_number(fields);
  part->grant.hardware_threads = parspan_cursor_small(fields);
  part->grant.threads_per_core = parspan_cursor_small(fields);
  part->grant.allowed_cpus = parspan_cursor_small(fields);
  part->grant.quota_millicpus = parspan_cursor_small(fields);
  g_strfreev(part->command);
  part->command = words(fields);
}

static void read_job(ParspanPart *part, ParspanCursor *fields) {
  uint32_t rank = parspan_cursor_small(fields);
  uint32_t size = parspan_cursor_small(fields);
  bool is_rank = rank < size && size <= PARSPAN_MAX_RANKS;
  part->damaged |= size && !is_rank;
  g_free(part->job.host);
  part->job = is_rank ? (ParspanJob){.rank = rank, .size = size} : (ParspanJob){0};
  part->job.host = parspan_cursor_text(fields);
  part->job.birth_real_ns = parspan_cursor_number(fields);
  part->job.on_host = parspan_cursor_number(fields);
}

static void read_module(ParspanPart *part, ParspanCursor *fields) {
  ParspanRecordedModule *module = numbered(part, part->modules, fields, PARSPAN_MAX_MODULES);
  if (module && !module->build_id)
    *module = parspan_cursor_module(fields);
}

static ParspanAddress address(const ParspanPart *part, ParspanCursor *fields) {
  uint32_t module = parspan_cursor_small(fields);
  uint64_t offset = parspan_cursor_number(fields);
  bool known = module < part->modules->len &&
               g_array_index(part->modules, ParspanRecordedModule, module).path;
  return known ? (ParspanAddress){module, offset} : (ParspanAddress){0};
}

static void read_site(ParspanPart *part, ParspanCursor *fields) {
  ParspanRecordedSite *site = numbered(part, part->sites, fields, PARSPAN_MAX_SITES);
  if (!site)
    return;
  uint32_t kind = parspan_cursor_small(fields);
  site->kind = kind < PARSPAN_N_SITE_KINDS && kind != PARSPAN_SITE_SERIAL ? (ParspanSiteKind)kind
                                                                          : PARSPAN_SITE_UNKNOWN;
  site->call = address(part, fields);
  site->body = address(part, fields);
  g_free(site->location);
  site->location = parspan_cursor_text(fields);
  uint32_t count = parspan_cursor_small(fields);
  if (!count || site->callers)
    return;
  site->callers = g_array_append_val(g_array_new(FALSE, FALSE, sizeof(ParspanAddress)), site->call);
  for (uint32_t i = 1; i < count && i <= PARSPAN_MAX_CALLERS; i++) {
    ParspanAddress caller = address(part, fields);
    g_array_append_val(site->callers, caller);
  }
}

static void read_name(ParspanPart *part, ParspanCursor *fields) {
  ParspanRecordedSite *site = numbered(part, part->sites, fields, PARSPAN_MAX_SITES);
  if (!site)
    return;
  parspan_source_name_clear(&site->name);
  site->named = true;
  site->name = parspan_cursor_name(fields);
}

static void read_region(ParspanPart *part, ParspanCursor *fields) {
  char **name = numbered(part, part->regions, fields, PARSPAN_MAX_REGIONS);
  if (name && !*name && !(*name = parspan_cursor_text(fields)))
    *name = g_strdup("");
}

static void read_notice(ParspanPart *part, ParspanCursor *fields) {
  uint32_t code = parspan_cursor_small(fields);
  if (code == 0 || code >= PARSPAN_N_NOTICES) {
    part->unknown_records++;
    return;
  }
  if (part->notices->len == PARSPAN_MAX_NOTICES) {
    part->damaged = true;
    return;
  }
  ParspanRecordedNotice notice = {.code = (ParspanNotice)code};
  notice.number = parspan_cursor_number(fields);
  notice.text = parspan_cursor_text(fields);
  notice.text = notice.text ? notice.text : g_strdup("");
  g_array_append_val(part->notices, notice);
}

static void count_mask(ParspanPart *part, GBytes *mask, int step) {
  size_t size;
  const uint8_t *bytes = g_bytes_get_data(mask, &size);
  g_array_set_size(part->cpu_users, MAX(part->cpu_users->len, 8 * (guint)size));
  for (guint cpu = 0; cpu < 8 * size; cpu++) {
    uint32_t *users = &g_array_index(part->cpu_users, uint32_t, cpu);
    part->grant.used_cpus -= *users > 0;
    *users += bytes[cpu / 8] >> cpu % 8 & 1 ? (uint32_t)step : 0;
    part->grant.used_cpus += *users > 0;
  }
}

/* A thread's latest mask stands for it. */
static void read_affinity(ParspanPart *part, ParspanCursor *fields) {
  void *stream = GUINT_TO_POINTER(parspan_cursor_small(fields));
  ParspanCursor bytes = parspan_cursor_bytes(fields);
  GBytes *earlier = g_hash_table_lookup(part->cpu_masks, stream);
  GBytes *mask = g_bytes_new(bytes.at, MIN((size_t)(bytes.end - bytes.at), PARSPAN_TEXT_MAX));
  if (earlier)
    count_mask(part, earlier, -1);
  count_mask(part, mask, 1);
  g_hash_table_insert(part->cpu_masks, stream, mask);
}

static void read_tail(ParspanPart *part, ParspanCursor *fields) {
  ParspanTail tail = {.stream = parspan_cursor_small(fields)};
  tail.asked_ticks = parspan_cursor_number(fields);
  tail.cpu_ns = parspan_cursor_number(fields);
  g_array_append_val(part->next_tails, tail);
}

static void read_exit(ParspanPart *part, ParspanCursor *fields) {
  g_array_append_vals(g_array_set_size(part->tails, 0), part->next_tails->data,
                      part->next_tails->len);
  g_array_set_size(part->next_tails, 0);
  part->exited = true;
  part->exit_ticks = parspan_cursor_number(fields);
  part->unfollowed_ns = parspan_cursor_number(fields);
  part->grant.throttled_ns = parspan_cursor_number(fields);
  part->kernel_ns = parspan_cursor_number(fields);
  part->cpu_ns = parspan_cursor_number(fields);
  part->page_faults = parspan_cursor_number(fields);
  part->resident_bytes = (uint64_t)parspan_cursor_small(fields) << 10;
}

static void read_stayed(ParspanPart *part, ParspanCursor *fields) {
  g_array_set_size(part->tails, 0);
  part->exited = false;
  part->exit_ticks = part->unfollowed_ns = part->grant.throttled_ns = 0;
  part->kernel_ns = part->cpu_ns = 0;
}

static void read_launch(ParspanPart *part, ParspanCursor *fields) {
  part->launched = true;
  part->launch_elapsed_ns = parspan_cursor_number(fields);
  part->launch_status = (int)parspan_cursor_small(fields);
  part->launch_threads = parspan_cursor_small(fields);
  part->launch_blank_bytes = parspan_cursor_number(fields);
}

static void read_cost(ParspanPart *part, ParspanCursor *fields) {
  uint32_t tag = parspan_cursor_small(fields);
  ParspanEventCost cost = {.ps = parspan_cursor_small(fields)};
  cost.share = parspan_cursor_small(fields);
  if (tag >= G_N_ELEMENTS(part->costs.of) || cost.ps > PARSPAN_MAX_COST_PS || cost.share > 1000) {
    part->damaged = true;
    return;
  }
  part->costs.of[tag] = cost;
  part->costs.are_known = true;
}

static void read_thread(ParspanPart *part, ParspanCursor *fields) {
  uint32_t stream = parspan_cursor_small(fields);
  uint32_t tid = parspan_cursor_small(fields);
  g_hash_table_insert(part->thread_ids, GUINT_TO_POINTER(stream), GUINT_TO_POINTER(tid));
}

static void read_sampled(ParspanPart *part, ParspanCursor *fields) {
  g_free(part->samples_name);
  part->samples_name = parspan_cursor_text(fields);
}

static void read_deadline(ParspanPart *part, ParspanCursor *fields) {
  part->deadline_ns = parspan_cursor_number(fields);
}

static void read_counted(ParspanPart *part, ParspanCursor *fields) {
  if (part->events->len == PARSPAN_MAX_EVENTS) {
    part->damaged = true;
    return;
  }
  uint32_t role = parspan_cursor_small(fields);
  char *name = parspan_cursor_text(fields);
  ParspanRecordedEvent event = {name ? name : g_strdup(""), role < PARSPAN_N_ROLES
                                                                ? (ParspanEventRole)role
                                                                : PARSPAN_ROLE_OTHER};
  g_array_append_val(part->events, event);
}

static void read_graph(ParspanPart *part, ParspanCursor *fields) {
  part->is_folded = true;
}

static void read_hit(ParspanPart *part, ParspanCursor *fields) {
  g_array_append_vals(part->hit_stacks, &(uint32_t){parspan_cursor_small(fields)}, 1);
}

void parspan_part_read_facts(ParspanPart *part, const ParspanChunk *chunk) {
  static void (*const readers[256])(ParspanPart *, ParspanCursor *) = {
      [PARSPAN_RECORD_PROCESS] = read_process,   [PARSPAN_RECORD_MODULE] = read_module,
      [PARSPAN_RECORD_SITE] = read_site,         [PARSPAN_RECORD_NAME] = read_name,
      [PARSPAN_RECORD_NOTICE] = read_notice,     [PARSPAN_RECORD_AFFINITY] = read_affinity,
      [PARSPAN_RECORD_TAIL] = read_tail,         [PARSPAN_RECORD_EXIT] = read_exit,
      [PARSPAN_RECORD_LAUNCH] = read_launch,     [PARSPAN_RECORD_REGION] = read_region,
      [PARSPAN_RECORD_THREAD] = read_thread,     [PARSPAN_RECORD_SAMPLED] = read_sampled,
      [PARSPAN_RECORD_DEADLINE] = read_deadline, [PARSPAN_RECORD_COUNTED] = read_counted,
      [PARSPAN_RECORD_GRAPH] = read_graph,       [PARSPAN_RECORD_HIT] = read_hit,
      [PARSPAN_RECORD_COST] = read_cost,         [PARSPAN_RECORD_JOB] = read_job,
      [PARSPAN_RECORD_STAYED] = read_stayed,     [PARSPAN_RECORD_FOUND] = parspan_part_read_found,
  };
  ParspanCursor records = {
      .at = chunk->records, .end = chunk->records + chunk->header.length, .overrun = false};
  ParspanCursor fields;
  for (uint8_t tag; parspan_records_next(&records, &tag, &fields);) {
    if (readers[tag] && fields.end - fields.at > PARSPAN_MAX_FACT_BYTES)
      part->damaged = true;
    else if (readers[tag])
      readers[tag](part, &fields);
    else
      part->unknown_records += tag < PARSPAN_RECORD_GRAPH || tag > PARSPAN_RECORD_LAST_OF_GRAPH;
  }
  part->damaged |= records.overrun;
}
