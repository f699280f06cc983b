#include "format/names.h"

#include "format/arch.h"

#include <string.h>
#include <strings.h>

bool parspan_duration_parse(const char *text, uint64_t *duration_ns) {
  uint64_t seconds = 0;
  for (; *text >= '0' && *text <= '9' && seconds < PARSPAN_NS_PER_S; text++)
    seconds = 10 * seconds + (uint64_t)(*text - '0');
  *duration_ns = seconds * PARSPAN_NS_PER_S;
  if (*text == '.')
    for (uint64_t unit_ns = PARSPAN_NS_PER_S / 10; *++text >= '0' && *text <= '9'; unit_ns /= 10)
      *duration_ns += unit_ns * (uint64_t)(*text - '0');
  return !*text && *duration_ns > 0 && seconds < PARSPAN_NS_PER_S;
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
      "unknown",  "serial",   "parallel", "task",     "single",   "masked", "loop",
      "sections", "taskloop", "teams",    "thread",   "critical", "lock",   "atomic",
      "mutex",    "rwlock",   "wait",     "pipeline", "stage",    "graph"};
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
