/* libFuzzer's target: makes a profile of its input, and reads, analyses and renders that. */
#include "packed.h"
#include "unit/files.h"

#include "format/folder.h"
#include "format/writer.h"
#include "profiles/document.h"
#include "profiles/reader.h"
#include "verbs/advise/document.h"
#include "verbs/diagnose/document.h"
#include "verbs/diff/diff.h"
#include "verbs/predict/predict.h"
#include "verbs/report/overview.h"
#include "verbs/variance/variance.h"
#include "verbs/whatif/whatif.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>

#define CORES 4
#define PLAYED_STRANDS 64
#define CHOICES 32
/* A page simulates its graph hundreds of times, which under sanitizers would pass for a hang. */
#define MOST_PAGE_STRANDS 500
#define PART_NAME "1-0" PARSPAN_PART_SUFFIX
#define SECOND_RUN PARSPAN_RUN_PREFIX "2"

static char *scratch;
static char *folder;
static GArray *cores;

static void check_text(char *text) {
  g_assert_true(g_utf8_validate(text, -1, NULL));
  g_free(text);
}

static void render(ParspanDocument *document) {
  check_text(parspan_document_to_text(document, false, true));
  check_text(parspan_document_to_json(document));
  check_text(parspan_document_to_csv(document));
  parspan_document_free(document);
}

static ParspanReport *finish(ParspanReader *reader) {
  g_autoptr(GError) error = NULL;
  ParspanReport *report = parspan_reader_finish(reader, &error);
  g_assert_true(!report != !error);
  return parspan_report_judge(report);
}

static void advise(ParspanReport *report) {
  /* A small sample makes stages of even these graphs. The verdict may have made a whole one. */
  ParspanForecastCache *cache = report->outcome->cache;
  g_clear_pointer(&cache->layout, parspan_layout_free);
  if (!report->totals.is_folded)
    cache->layout = parspan_layout_new(report->run->graph, PLAYED_STRANDS);
  g_autoptr(ParspanAdvice) advice = parspan_advice_new(report, CORES, (char *[]){NULL});
  render(parspan_advice_document(advice));
}

static void add_change(GArray *changes, ParspanChangeKind kind, ParspanTarget *target) {
  if (target)
    g_array_append_vals(changes, &(ParspanChange){kind, target, 4, 1}, 1);
}

static void explore(const ParspanReport *report) {
  g_autoptr(GArray) changes = parspan_changes_new();
  add_change(changes, PARSPAN_CHANGE_PARALLELIZE, parspan_target_parse(report->run, "phase", NULL));
  add_change(changes, PARSPAN_CHANGE_SPEEDUP, parspan_target_parse(report->run, "solve", NULL));
  for (guint i = 0; i < MIN(report->outcome->rows->len, PARSPAN_CHANGE_SWAP); i++) {
    uint32_t site =
        (uint32_t)((const ParspanRow *)report->outcome->rows->pdata[i] - report->outcome->all_rows);
    add_change(changes, (ParspanChangeKind)i, parspan_target_of_site(report->run, site, i % 2));
  }
  if (!changes->len)
    return;
  g_autoptr(ParspanWhatif) whatif = parspan_whatif_new(report, changes, cores, NULL);
  if (whatif)
    render(parspan_whatif_document(whatif));
}

/* Takes ownership of `report`. */
static void predict(ParspanReport *report) {
  g_autoptr(ParspanPrediction) prediction = parspan_prediction_new();
  if (!parspan_prediction_add(prediction, folder, report, NULL))
    return;
  parspan_prediction_finish(prediction, cores);
  render(parspan_prediction_document(prediction));
}

static bool add_side(ParspanDiff *diff, ParspanRequest request) {
  g_autoptr(ParspanMeasure) measure = parspan_measure_new(folder);
  g_autoptr(ParspanReader) reader = parspan_reader_new(folder, &request);
  for (const ParspanReport *run; (run = parspan_reader_next_run(reader));)
    parspan_measure_add_run(measure, run);
  measure->report = finish(reader);
  return measure->report && parspan_diff_add(diff, g_steal_pointer(&measure), NULL);
}

/* The profile's first half against its second gives two sides that differ, and covers phases.
 * A folded one has no halves, and is compared with itself. */
static void compare_halves(const ParspanReport *report) {
  uint64_t middle_ns = report->part->is_folded ? 0 : report->elapsed_ns / 2;
  g_autoptr(ParspanDiff) diff = parspan_diff_new();
  if (add_side(diff, (ParspanRequest){.until_ns = middle_ns}) &&
      add_side(diff, (ParspanRequest){.since_ns = middle_ns}) && parspan_diff_finish(diff, NULL))
    render(parspan_diff_document(diff));
}

static void diagnose(bool draws_page) {
  g_autoptr(ParspanDiagnosis) diagnosis = parspan_diagnosis_new(CORES);
  g_autoptr(ParspanReader) reader = parspan_reader_new(folder, &(ParspanRequest){.watches = true});
  for (const ParspanReport *process; (process = parspan_reader_next_process(reader));)
    parspan_diagnosis_add(diagnosis, process);
  g_autoptr(ParspanReport) report = finish(reader);
  if (!report)
    return;
  parspan_report_add_forecast(report, CORES);
  parspan_diagnosis_finish(diagnosis, report, (char *[]){NULL});
  parspan_report_add_advice(report, diagnosis, (char *[]){NULL});
  render(parspan_diagnosis_document(diagnosis));
  if (!draws_page || report->run->graph->strands.count > MOST_PAGE_STRANDS)
    return;
  ParspanDocument *page = parspan_report_begin_document(report);
  parspan_overview_put_pictures(page, report, (char *[]){NULL});
  parspan_overview_put_sources(page, diagnosis);
  parspan_diagnosis_put_obstacles(page, diagnosis, true);
  render(page);
}

static void find_variance(void) {
  g_autoptr(ParspanVariance) variance = parspan_variance_new();
  g_autoptr(ParspanReader) reader = parspan_reader_new(folder, &(ParspanRequest){.watches = true});
  for (const ParspanReport *process; (process = parspan_reader_next_process(reader));)
    parspan_variance_add(variance, process);
  g_autoptr(ParspanReport) report = finish(reader);
  if (!report)
    return;
  parspan_variance_finish(variance, report);
  render(parspan_variance_document(variance, true));
}

/* The other analyses take many times as long as a report, so an input gets at most one. */
static void analyse(uint64_t choice) {
  g_autoptr(ParspanReader) reader = parspan_reader_new(folder, &(ParspanRequest){0});
  g_autoptr(ParspanReport) report = finish(reader);
  if (!report)
    return;
  g_assert_cmpuint(report->span_ns, <=, report->work_ns);
  render(parspan_report_document(report, true));
  if (choice == 0)
    advise(report);
  else if (choice == 1)
    explore(report);
  else if (choice == 2)
    compare_halves(report);
  else if (choice == 3)
    predict(g_steal_pointer(&report));
  else if (choice == 4 || choice == 5)
    diagnose(choice == 5);
  else if (choice == 6)
    find_variance();
}

/* The lock keeps a claim from replacing the profile. */
static void claim(const GByteArray *marker) {
  g_autofree char *path = g_build_filename(folder, PARSPAN_MARKER, NULL);
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  g_assert_no_errno(flock(fd, LOCK_EX));
  g_autofree char *id = g_strndup((const char *)marker->data, marker->len);
  g_assert_cmpint(parspan_folder_claim(folder, PACKED_RUN_ID, &(ParspanClaim){0}), ==,
                  g_strcmp0(id, PACKED_RUN_ID) == 0 ? PARSPAN_CLAIM_SHARED : PARSPAN_CLAIM_BUSY);
  close(fd);
}

/* NULL only removes the file. */
static void put_bytes(const char *name, const GByteArray *bytes) {
  g_autofree char *path = g_build_filename(folder, name, NULL);
  unlink(path);
  if (bytes)
    g_assert_true(g_file_set_contents_full(path, (const char *)bytes->data, bytes->len,
                                           G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void remove_scratch(void) {
  nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
  g_unsetenv("DEBUGINFOD_URLS");
  cores = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(uint32_t)), &(uint32_t){CORES}, 1);
  scratch = g_dir_make_tmp("parspan-fuzz-XXXXXX", NULL);
  g_assert_nonnull(scratch);
  folder = g_build_filename(scratch, "profile", NULL);
  g_autofree char *second = g_build_filename(folder, SECOND_RUN, NULL);
  g_assert_no_errno(g_mkdir_with_parents(second, 0700));
  return atexit(remove_scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  uint64_t choice = parspan_hash(bytes, size) % CHOICES;
  g_autoptr(GByteArray) marker = packed_take_marker(&bytes, &size);
  g_autoptr(GByteArray) part = packed_take_file(&bytes, &size);
  g_autoptr(GByteArray) samples = packed_take_file(&bytes, &size);
  g_autoptr(GByteArray) second = packed_take_file(&bytes, &size);
  put_bytes(PARSPAN_MARKER, marker);
  put_bytes(PART_NAME, part);
  put_bytes(PACKED_SAMPLES_NAME, samples);
  put_bytes(SECOND_RUN "/" PARSPAN_MARKER, second->len ? marker : NULL);
  put_bytes(SECOND_RUN "/" PART_NAME, second->len ? second : NULL);
  claim(marker);
  analyse(choice);
  return 0;
}
