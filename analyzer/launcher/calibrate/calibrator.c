/* Decides whether and when the recorder's cost is measured, and keeps the results. */
#include "launcher/calibrate/calibrate.h"

#include "format/names.h"
#include "record/machine.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>

/* The cost matters once it may be a hundredth of the CPU time, at about 5 ns for a byte. */
#define CPU_NS_FOR_A_BYTE 500
#define FEWEST_BYTES (UINT64_C(512) << 10)
#define FIRST_LOOK_US 20000

struct ParspanCalibrator {
  char *profile;
  GThread *watcher; /* or NULL */
  GMutex lock;      /* for all below, and held while the probe runs */
  GCond ending;
  bool is_ending;
  GHashTable *known; /* ParspanOwnCosts, by clock and runtimes */
};

static bool matters(uint64_t bytes, uint64_t cpu_ns) {
  return bytes >= FEWEST_BYTES && bytes >= cpu_ns / CPU_NS_FOR_A_BYTE;
}

bool parspan_costs_matter(const ParspanPart *part) {
  uint64_t bytes = 0;
  for (guint i = 0; i < part->chunks->len; i++)
    bytes += g_array_index(part->chunks, ParspanChunk, i).header.length;
  return matters(bytes, part->cpu_ns);
}

/* The library of --runtime may have any name, so whatever is not oneTBB is OpenMP. */
static const char *find_runtime(const ParspanPart *part, bool tbb) {
  for (guint i = 0; i < part->notices->len; i++) {
    const ParspanRecordedNotice *notice = &g_array_index(part->notices, ParspanRecordedNotice, i);
    if (notice->code == PARSPAN_NOTICE_RUNTIME &&
        tbb == (parspan_library_classify(notice->text) == PARSPAN_LIBRARY_TBB))
      return notice->text;
  }
  return "";
}

static ParspanOwnCosts look_up(ParspanCalibrator *calibrator, const ParspanPart *part) {
  const char *openmp = find_runtime(part, false);
  const char *libtbb = find_runtime(part, true);
  g_autofree char *key = g_strdup_printf("%d\n%s\n%s", part->clock, openmp, libtbb);
  const ParspanOwnCosts *known = g_hash_table_lookup(calibrator->known, key);
  if (known)
    return *known;
  ParspanOwnCosts costs = parspan_costs_measure(openmp, libtbb, part->clock);
  g_hash_table_insert(calibrator->known, g_steal_pointer(&key), g_memdup2(&costs, sizeof costs));
  return costs;
}

void parspan_calibrator_add_facts(ParspanCalibrator *calibrator, const ParspanPart *part,
                                  GByteArray *facts) {
  g_mutex_lock(&calibrator->lock);
  ParspanOwnCosts costs = look_up(calibrator, part);
  g_mutex_unlock(&calibrator->lock);
  parspan_costs_append(&costs, facts);
}

/* A part's name starts with its process's ID, and a folder has a link from each subfolder. */
static bool leaves_cpu(const char *path) {
  g_autofree char *tasks = g_strdup_printf("/proc/%ld/task", strtol(basename(path), NULL, 10));
  ParspanMachine machine = parspan_machine_read("");
  GStatBuf folder;
  return g_stat(tasks, &folder) == 0 && parspan_machine_fits(&machine, folder.st_nlink - 2 + 1);
}

/* Returns whether there is no need to look again. Several processes may well fill every CPU. */
static bool look(ParspanCalibrator *calibrator, uint64_t age_ns) {
  g_autoptr(GPtrArray) paths = parspan_profile_list(calibrator->profile, NULL);
  if (!paths || paths->len > 1 || g_hash_table_size(calibrator->known))
    return true;
  GStatBuf file;
  if (!paths->len || g_stat(paths->pdata[0], &file) != 0 ||
      !matters((uint64_t)file.st_size, age_ns))
    return false;
  g_autoptr(ParspanPart) part = parspan_part_skim(paths->pdata[0], NULL);
  if (part && parspan_part_uses_runtime(part) && leaves_cpu(part->path))
    look_up(calibrator, part);
  return true;
}

static void *watch(void *data) {
  ParspanCalibrator *calibrator = data;
  int64_t start_us = g_get_monotonic_time();
  g_mutex_lock(&calibrator->lock);
  for (int64_t age_us = FIRST_LOOK_US; !calibrator->is_ending;) {
    if (g_cond_wait_until(&calibrator->ending, &calibrator->lock, start_us + age_us))
      continue;
    if (look(calibrator, (uint64_t)age_us * 1000))
      break;
    age_us *= 2;
  }
  g_mutex_unlock(&calibrator->lock);
  return NULL;
}

/* The thread takes no signals: the launcher waits for them, to pass them on. */
ParspanCalibrator *parspan_calibrator_new(const char *profile) {
  ParspanCalibrator *calibrator = g_new0(ParspanCalibrator, 1);
  calibrator->profile = g_strdup(profile);
  calibrator->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  g_mutex_init(&calibrator->lock);
  g_cond_init(&calibrator->ending);
  sigset_t all;
  sigset_t old;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  calibrator->watcher = g_thread_try_new("calibrator", watch, calibrator, NULL);
  pthread_sigmask(SIG_SETMASK, &old, NULL);
  return calibrator;
}

void parspan_calibrator_free(ParspanCalibrator *calibrator) {
  g_mutex_lock(&calibrator->lock);
  calibrator->is_ending = true;
  g_cond_signal(&calibrator->ending);
  g_mutex_unlock(&calibrator->lock);
  if (calibrator->watcher)
    g_thread_join(calibrator->watcher);
  g_hash_table_unref(calibrator->known);
  g_cond_clear(&calibrator->ending);
  g_mutex_clear(&calibrator->lock);
  g_free(calibrator->profile);
  g_free(calibrator);
}
