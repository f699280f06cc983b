#include "format/names.h"

#include "format/arch.h"
#include "format/exchange.h"

#include <string.h>
#include <strings.h>

#define BILLION UINT64_C(1000000000)

/* Reads a decimal number below ten thousand million, and returns what follows it. */
static const char *read_billionths(const char *text, uint64_t *billionths) {
  uint64_t whole = 0;
  for (; *text >= '0' && *text <= '9' && whole < BILLION; text++)
    whole = 10 * whole + (uint64_t)(*text - '0');
  *billionths = whole * BILLION;
  if (*text == '.')
    for (uint64_t unit = BILLION / 10; *++text >= '0' && *text <= '9'; unit /= 10)
      *billionths += unit * (uint64_t)(*text - '0');
  return text;
}

bool parspan_duration_parse(const char *text, uint64_t *duration_ns) {
  return !*read_billionths(text, duration_ns) && *duration_ns > 0 &&
         *duration_ns < BILLION * PARSPAN_NS_PER_S;
}

bool parspan_size_parse(const char *text, uint64_t *size) {
  static const char *const units[] = {"",  "B",  "",    "K", "KB", "KiB",
                                      "M", "MB", "MiB", "G", "GB", "GiB"};
  uint64_t billionths;
  text = read_billionths(text, &billionths);
  text += strspn(text, " ");
  for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
    if (strcasecmp(text, units[i]) == 0) {
      double bytes = (double)billionths / BILLION * (double)(UINT64_C(1) << i / 3 * 10);
      *size = (uint64_t)bytes;
      return *size >= PARSPAN_LEAST_MAX_SIZE && *size <= PARSPAN_MOST_MAX_SIZE;
    }
  }
  return false;
}

const char *parspan_stop_explain(int error) {
  if (error == PARSPAN_STOP_AT_LIMIT)
    return "the profile reached its largest size, and no `parspan record` was there to fold it";
  if (error == PARSPAN_STOP_UNFOLLOWED)
    return "`parspan record`, which was folding the profile, ended before the process did";
  return strerror(error);
}

const char *parspan_clock_name(ParspanClock clock) {
  static const char *const names[PARSPAN_N_CLOCKS] = {"auto", "cycles", "cpu", "wall"};
  return names[clock];
}

bool parspan_clock_parse(const char *name, ParspanClock *clock) {
  for (int i = 0; i < PARSPAN_N_CLOCKS; i++) {
    if (strcasecmp(name, parspan_clock_name((ParspanClock)i)) == 0) {
      *clock = (ParspanClock)i;
      return true;
    }
  }
  return false;
}

const char *parspan_site_kind_name(ParspanSiteKind kind) {
  static const char *const names[PARSPAN_N_SITE_KINDS] = {
      "unknown",  "serial",   "parallel", "task",     "single", "masked",  "loop",  "sections",
      "taskloop", "teams",    "thread",   "critical", "lock",   "atomic",  "mutex", "rwlock",
      "wait",     "pipeline", "stage",    "graph",    "mpi",    "barrier", "node"};
  return names[kind];
}

ParspanLibrary parspan_library_classify(const char *path) {
  static const struct {
    const char *stem;
    ParspanLibrary library;
  } known[] = {
      {"libgomp", PARSPAN_LIBRARY_GNU_OPENMP},   {"libomp", PARSPAN_LIBRARY_LLVM_OPENMP},
      {"libomp5", PARSPAN_LIBRARY_LLVM_OPENMP},  {"libiomp5", PARSPAN_LIBRARY_LLVM_OPENMP},
      {"libomptarget", PARSPAN_LIBRARY_OFFLOAD}, {"libtbb", PARSPAN_LIBRARY_TBB},
      {"libstdc++", PARSPAN_LIBRARY_CXX},        {"libc++", PARSPAN_LIBRARY_CXX},
  };
  const char *name = basename(path);
  size_t length = strcspn(name, ".-");
  if (strstr(name, "-plugin-") || strstr(name, ".rtl."))
    return PARSPAN_LIBRARY_OTHER;
  if (strcmp(name, "libtbb.so.2") == 0)
    return PARSPAN_LIBRARY_OLD_TBB;
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (strlen(known[i].stem) == length && strncmp(name, known[i].stem, length) == 0)
      return known[i].library;
  return PARSPAN_LIBRARY_OTHER;
}

bool parspan_library_is_mpi(const char *path) {
  static const char *const stems[] = {
      "libmpi.",  "libmpi_", "libmpich", "libmpifort", "libmpicxx", "libopen-pal.", "libopen-rte.",
      "libpmix.", "libucm.", "libucp.",  "libucs.",    "libuct",    "libfabric.",   "mca_"};
  for (size_t i = 0; i < sizeof stems / sizeof *stems; i++)
    if (strncmp(basename(path), stems[i], strlen(stems[i])) == 0)
      return true;
  return false;
}
