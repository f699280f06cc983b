/* Once the program has ended, makes its profile stand alone: names outlive a rebuild, and
 * checksums cover the chunks that it was still writing. */
#include "launcher/steps.h"

#include "format/arch.h"
#include "format/names.h"
#include "format/writer.h"
#include "launcher/cpus.h"
#include "profile/error.h"
#include "profile/fields.h"
#include "profile/found.h"
#include "profile/symbols.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Sites without a name may get their debug files later. */
static void add_names(GByteArray *facts, ParspanPart *part) {
  parspan_part_name_sites(part);
  for (guint i = 1; !part->is_folded && i < part->sites->len; i++) {
    const ParspanSourceName *name = &g_array_index(part->sites, ParspanRecordedSite, i).name;
    if (name->file || name->function || name->is_approximate || name->is_internal)
      parspan_records_append_name(facts, i, name);
  }
  if (!part->is_folded)
    parspan_records_append_all_found(facts, part);
}

static void add_notice(GByteArray *facts, ParspanNotice notice, uint64_t number, const char *text) {
  parspan_records_append(
      facts, PARSPAN_RECORD_NOTICE,
      PARSPAN_FIELDS(PARSPAN_NUMBER(notice), PARSPAN_NUMBER(number), parspan_field_text(text)));
}

/* Its process was idle from the deadline until it was killed. */
static bool was_cut_unawares(const ParspanPlan *plan, const ParspanPart *part) {
  return plan->outliving && g_hash_table_contains(plan->outliving, part->path) && !part->exited &&
         !parspan_part_find_notice(part, PARSPAN_NOTICE_EXPIRED);
}

static void complete_part(const ParspanPlan *plan, const ParspanLaunchResult *outcome,
                          ParspanWriter *writer, ParspanPart *part) {
  for (guint i = 0; i < part->unsealed->len; i++) {
    const ParspanChunk *chunk = &g_array_index(part->unsealed, ParspanChunk, i);
    const void *header = chunk->records - sizeof chunk->header;
    parspan_writer_seal_at(writer, chunk->offset, parspan_chunk_checksum(header));
  }
  g_autoptr(GByteArray) facts = g_byte_array_new();
  parspan_records_append(
      facts, PARSPAN_RECORD_LAUNCH,
      PARSPAN_FIELDS(PARSPAN_NUMBER(outcome->elapsed_ns), PARSPAN_NUMBER(outcome->wait_status),
                     PARSPAN_NUMBER(plan->launch->threads), PARSPAN_NUMBER(part->blank_bytes)));
  if (was_cut_unawares(plan, part))
    add_notice(facts, PARSPAN_NOTICE_EXPIRED, 0, NULL);
  const ParspanEventChoice *events = plan->launch->events;
  for (size_t role = 0; events && role < PARSPAN_N_ROLES; role++)
    if (events->left_out[role])
      add_notice(facts, PARSPAN_NOTICE_LEFT_OUT, role, events->left_out[role]);
  if (!part->is_folded && parspan_costs_matter(part))
    parspan_calibrator_add_facts(plan->calibrator, part, facts);
  add_names(facts, part);
  /* A failure here costs only what `report` can do without, or look up again. A part whose
   * recorder stopped may be shorter than `size`. */
  uint64_t size = writer->header->size;
  if (parspan_writer_add_facts(writer, facts->data, facts->len, NULL) != 0 &&
      !writer->header->stop_errno && truncate(writer->path, (off_t)size) == 0)
    writer->header->size = size;
  if (plan->sampler && part->samples)
    parspan_sampler_store_names(plan->sampler, part->samples);
}

static bool uses_libgomp(const ParspanPart *part) {
  for (guint i = 0; i < part->notices->len; i++) {
    const ParspanRecordedNotice *notice = &g_array_index(part->notices, ParspanRecordedNotice, i);
    if (notice->code == PARSPAN_NOTICE_RUNTIME &&
        parspan_library_classify(notice->text) == PARSPAN_LIBRARY_GNU_OPENMP)
      return true;
  }
  return false;
}

static bool left_its_cpus(const ParspanPart *part) {
  ParspanCpus allowed = parspan_cpus_allowed();
  for (guint cpu = 0; cpu < part->cpu_users->len; cpu++)
    if (g_array_index(part->cpu_users, uint32_t, cpu) && !parspan_cpus_has(&allowed, cpu))
      return true;
  return false;
}

/* What is worth telling once about all the parts. */
typedef struct {
  bool met_libgomp;
  bool left_cpus;
} Remarks;

static void remark(const ParspanPlan *plan, Remarks remarks) {
  if (remarks.met_libgomp && plan->runtime)
    plan->launch->say("--runtime has no effect on the code that ran on libgomp.");
  if (remarks.left_cpus && plan->sampler && parspan_sampler_is_per_cpu(plan->sampler))
    plan->launch->say("the program moved to CPUs that it was not started on, and perf_event took "
                      "no samples there. Use --sampler timer, or start parspan on those CPUs.");
}

/* Returns whether the part is worth keeping. One that a process still writes is left alone. */
static bool finish_part(const ParspanPlan *plan, const ParspanLaunchResult *outcome,
                        const char *path, bool wants_threads, Remarks *remarks, GError **error) {
  ParspanWriter writer;
  bool is_ours = parspan_writer_reopen(&writer, path) == 0;
  g_autoptr(ParspanPart) part = parspan_part_skim(path, error);
  bool wanted =
      part && (wants_threads ? parspan_part_is_parallel(part) : parspan_part_uses_runtime(part));
  remarks->met_libgomp |= wanted && uses_libgomp(part);
  remarks->left_cpus |= wanted && left_its_cpus(part);
  if (!is_ours)
    return wanted;
  if (wanted)
    complete_part(plan, outcome, &writer, part);
  else if (part)
    g_unlink(path);
  parspan_writer_close(&writer);
  return wanted;
}

/* Beside such a process, one that only has threads is taken for a launcher or a script. */
static bool any_uses_runtime(const GPtrArray *paths) {
  for (guint i = 0; i < paths->len; i++) {
    g_autoptr(ParspanPart) part = parspan_part_skim(paths->pdata[i], NULL);
    if (part && parspan_part_uses_runtime(part))
      return true;
  }
  return false;
}

static const char *remedy(int wait_status) {
  return wait_status
             ? "Check that it runs by itself."
             : "Build it with -fopenmp or -ltbb and the shared library, and give it an input "
               "that reaches its parallel code. A script that starts it must keep LD_PRELOAD.";
}

gboolean parspan_plan_finish(const ParspanPlan *plan, const ParspanLaunchResult *outcome,
                             GError **error) {
  g_autoptr(GPtrArray) paths = parspan_profile_list_own(plan->profile, plan->keeper, NULL);
  if (!paths)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "%s was removed while the program ran. Choose another path with -o.",
                        plan->profile);
  g_autoptr(GError) unreadable = NULL;
  bool any = false;
  Remarks remarks = {0};
  bool wants_threads = paths->len == 1 || !any_uses_runtime(paths);
  for (guint i = 0; i < paths->len; i++)
    any |= finish_part(plan, outcome, paths->pdata[i], wants_threads, &remarks,
                       unreadable ? NULL : &unreadable);
  if (plan->run == 1)
    remark(plan, remarks);
  if (any)
    return TRUE;
  if (unreadable)
    return parspan_fail(error, PARSPAN_ERROR_FAILED, "no profile was made: %s",
                        unreadable->message);
  if (plan->deadline_ns && parspan_clock_ns(CLOCK_MONOTONIC_RAW) >= plan->deadline_ns)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "no profile was made: %s had not used OpenMP, oneTBB or threads when "
                        "--duration ran out. Give a longer one.",
                        plan->launch->command[0]);
  return parspan_fail(error, PARSPAN_ERROR_FAILED, "no profile was made: %s %s. %s",
                      plan->launch->command[0],
                      outcome->wait_status ? "ended before it used OpenMP, oneTBB or threads"
                                           : "never used OpenMP, oneTBB or threads",
                      remedy(outcome->wait_status));
}
