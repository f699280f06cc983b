#include "whatif/machine.h"

#include "profile/error.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define LONGEST_FILE 65536
#define LARGEST_VALUE 1e6
#define SMALLEST_VALUE 1e-3
#define MIB 1048576.0
/* A triad reads two lines and writes one, which it has to fill first. */
#define WITH_WRITE_ALLOCATE (4.0 / 3)
#define SEPARATORS " \t,;"

typedef enum {
  NAME,
  COUNT,
  SIZE,
  CURVE
} Form;

static const struct {
  const char *name;
  Form form;
  size_t offset;
  const char *example;
} keys[] = {
#define KEY(member, form, example)                                                                 \
  { #member, form, offsetof(ParspanMachine, member), example }
    KEY(name, NAME, "node"),
    KEY(cores, COUNT, "64"),
    KEY(domains, COUNT, "1"),
    KEY(l2_mib, SIZE, "1"),
    KEY(l3_mib, SIZE, "128"),
    KEY(l3_cores, COUNT, "64"),
    KEY(triad_gb_per_s, CURVE, "1:25, 8:150, 64:400"),
    KEY(line_ns, CURVE, "2:40, 64:70"),
    KEY(fork_join_us, CURVE, "1:0.8, 64:12.5"),
#undef KEY
};

static bool read_count(const char *text, double *count) {
  guint64 number = 0;
  bool is_read = g_ascii_string_to_unsigned(text, 10, 1, PARSPAN_MAX_CORES, &number, NULL);
  *count = (double)number;
  return is_read;
}

static bool read_size(const char *text, double least, double *size) {
  char *end;
  *size = g_ascii_strtod(text, &end);
  return end > text && !*end && *size >= least && *size <= LARGEST_VALUE;
}

static int by_cores(const void *a, const void *b) {
  return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

/* These give what is wrong, or NULL. */
static const char *read_curve(const char *text, ParspanCoreCurve *curve) {
  g_autoptr(GRegex) colon = g_regex_new("\\s*:\\s*", 0, 0, NULL);
  g_autofree char *tight = g_regex_replace_literal(colon, text, -1, 0, ":", 0, NULL);
  for (char *rest = tight, *point; (point = strsep(&rest, SEPARATORS));) {
    char *value = strchr(point, ':');
    double cores;
    if (!*point)
      continue;
    if (curve->count == PARSPAN_MOST_CURVE_POINTS)
      return "has over 64 points";
    if (!value || (*value++ = '\0', !read_count(point, &cores)))
      return "takes points of the form CORES:VALUE, with a dot in decimals";
    if (!read_size(value, SMALLEST_VALUE, &curve->at[curve->count].value))
      return "takes values above zero and up to " G_STRINGIFY(LARGEST_VALUE) ", without units";
    curve->at[curve->count++].cores = (uint32_t)cores;
  }
  qsort(curve->at, curve->count, sizeof *curve->at, by_cores);
  for (uint32_t i = 1; i < curve->count; i++)
    if (curve->at[i].cores == curve->at[i - 1].cores)
      return "has two points for the same cores";
  return curve->count ? NULL : "has no point";
}

static const char *read_value(ParspanMachine *machine, size_t key, const char *text) {
  void *member = (char *)machine + keys[key].offset;
  switch (keys[key].form) {
  case NAME:
    return *text && g_strlcpy(member, text, sizeof machine->name) < sizeof machine->name
               ? NULL
               : "takes a name of up to 63 bytes";
  case COUNT:
    return read_count(text, member) ? NULL : "takes a whole number from 1 to 4096";
  case SIZE:
    return read_size(text, 0, member) ? NULL
                                      : "takes a number of MiB, with a dot in decimals and no unit";
  default:
    return read_curve(text, member);
  }
}

static char *list_keys(void) {
  GString *list = g_string_new(NULL);
  for (size_t key = 0; key < G_N_ELEMENTS(keys); key++)
    g_string_append_printf(list, "%s%s", key ? ", " : "", keys[key].name);
  return g_string_free(list, FALSE);
}

/* `lines` has the one that each key came on. */
static gboolean read_line(ParspanMachine *machine, char *line, guint number, guint *lines,
                          GError **error) {
  line[strcspn(line, "#")] = '\0';
  if (!*g_strstrip(line))
    return TRUE;
  char *value = line + strcspn(line, "=:");
  if (!*value)
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "\"%s\" is no KEY = VALUE. Start a comment with #.", line);
  *value++ = '\0';
  g_strdelimit(g_strchomp(line), "- ", '_');
  for (size_t key = 0; key < G_N_ELEMENTS(keys); key++) {
    if (g_ascii_strcasecmp(line, keys[key].name) != 0)
      continue;
    if (lines[key])
      return parspan_fail(error, PARSPAN_ERROR_USAGE, "%s is on line %u too. Keep one.",
                          keys[key].name, lines[key]);
    lines[key] = number;
    const char *fault = read_value(machine, key, g_strchug(value));
    return !fault || parspan_fail(error, PARSPAN_ERROR_USAGE, "%s %s. For example: %s = %s",
                                  keys[key].name, fault, keys[key].name, keys[key].example);
  }
  g_autofree char *known = list_keys();
  return parspan_fail(error, PARSPAN_ERROR_USAGE, "there is no key \"%s\". The keys are %s.", line,
                      known);
}

static gboolean check_whole(const ParspanMachine *machine, const guint *lines, const char *source,
                            GError **error) {
  for (size_t key = 0; key < G_N_ELEMENTS(keys); key++) {
    if (!lines[key] && keys[key].form != NAME)
      return parspan_fail(
          error, PARSPAN_ERROR_USAGE,
          "%s lacks %s. Add a line such as \"%s = %s\", or let `parspan machine` write the file.",
          source, keys[key].name, keys[key].name, keys[key].example);
  }
  const ParspanCoreCurve *triad = &machine->triad_gb_per_s;
  double most = MAX(MAX(machine->domains, machine->l3_cores), triad->at[triad->count - 1].cores);
  if (most > machine->cores)
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "%s: cores is %g, but domains, l3_cores or triad_gb_per_s "
                        "go up to %g. Correct one of them.",
                        source, machine->cores, most);
  return machine->triad_gb_per_s.at[0].cores == 1 ||
         parspan_fail(
             error, PARSPAN_ERROR_USAGE,
             "%s: triad_gb_per_s lacks the point for 1 core, which speed-ups are over. Add it.",
             source);
}

gboolean parspan_machine_parse(ParspanMachine *machine, const char *text, size_t size,
                               const char *source, GError **error) {
  if (!g_utf8_validate(text, (gssize)size, NULL))
    return parspan_fail(error, PARSPAN_ERROR_USAGE, "%s is not text in UTF-8. Save it as that.",
                        source);
  g_autofree char *copy = g_strndup(text, size);
  g_auto(GStrv) lines =
      g_regex_split_simple("\\R", copy + (g_str_has_prefix(copy, "\xef\xbb\xbf") ? 3 : 0), 0, 0);
  guint seen[G_N_ELEMENTS(keys)] = {0};
  g_autofree char *name = g_filename_display_basename(source);
  *machine = (ParspanMachine){0};
  g_utf8_strncpy(machine->name, name, (sizeof machine->name - 1) / (g_str_is_ascii(name) ? 1 : 4));
  for (guint i = 0; lines[i]; i++) {
    if (!read_line(machine, lines[i], i + 1, seen, error)) {
      g_prefix_error(error, "%s:%u: ", source, i + 1);
      return FALSE;
    }
  }
  return check_whole(machine, seen, source, error);
}

static gboolean fail_unknown(const char *name, GError **error) {
  g_autoptr(GString) known = g_string_new(NULL);
  for (const ParspanKnownMachine *own = parspan_known_machines; own->name; own++)
    g_string_append_printf(known, "%s%s", known->len ? ", " : "", own->name);
  return parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "there is no machine or file \"%s\". The known machines are %s, and `parspan "
                      "machine -o FILE` describes this one.",
                      name, known->str);
}

gboolean parspan_machine_find(ParspanMachine *machine, const char *name, GError **error) {
  for (const ParspanKnownMachine *own = parspan_known_machines; own->name; own++)
    if (g_ascii_strcasecmp(name, own->name) == 0)
      return parspan_machine_parse(machine, own->text, strlen(own->text), own->name, error);
  struct stat status;
  if (stat(name, &status) != 0)
    return fail_unknown(name, error);
  if (!S_ISREG(status.st_mode) || status.st_size > LONGEST_FILE)
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "%s is no machine's description, which is a text file of up to 64 KiB. "
                        "`parspan machine` writes one.",
                        name);
  g_autofree char *text = NULL;
  size_t size = 0;
  return g_file_get_contents(name, &text, &size, error) &&
         parspan_machine_parse(machine, text, size, name, error);
}

char *parspan_machine_to_text(const ParspanMachine *machine) {
  GString *text = g_string_new(NULL);
  for (size_t key = 0; key < G_N_ELEMENTS(keys); key++) {
    const void *member = (const char *)machine + keys[key].offset;
    const ParspanCoreCurve *curve = member;
    g_string_append_printf(text, "%s = ", keys[key].name);
    if (keys[key].form == NAME)
      g_string_append(text, member);
    else if (keys[key].form != CURVE)
      g_string_append_printf(text, "%g", *(const double *)member);
    for (uint32_t i = 0; keys[key].form == CURVE && i < curve->count; i++)
      g_string_append_printf(text, "%s%u:%.4g", i ? ", " : "", curve->at[i].cores,
                             curve->at[i].value);
    g_string_append_c(text, '\n');
  }
  return g_string_free(text, FALSE);
}

const ParspanMachine *parspan_machine_default(void) {
  static ParspanMachine machine;
  if (!*machine.name)
    parspan_machine_find(&machine, PARSPAN_DEFAULT_MACHINE, NULL);
  return &machine;
}

double parspan_core_curve_at(const ParspanCoreCurve *curve, double cores) {
  uint32_t next = 0;
  while (next < curve->count && curve->at[next].cores < cores)
    next++;
  if (next == 0 || next == curve->count)
    return curve->at[MIN(next, curve->count - 1)].value;
  double before = curve->at[next - 1].value;
  return before + (curve->at[next].value - before) * (cores - curve->at[next - 1].cores) /
                      (curve->at[next].cores - curve->at[next - 1].cores);
}

static double machines_for(const ParspanMachine *machine, double cores) {
  return MAX(cores / machine->cores, 1);
}

double parspan_machine_bytes_per_ns(const ParspanMachine *machine, double cores) {
  return WITH_WRITE_ALLOCATE * parspan_core_curve_at(&machine->triad_gb_per_s, cores) *
         machines_for(machine, cores);
}

double parspan_machine_fork_join_ns(const ParspanMachine *machine, double cores) {
  return 1000 * parspan_core_curve_at(&machine->fork_join_us, MIN(cores, machine->cores)) *
         machines_for(machine, cores);
}

double parspan_machine_cache_bytes(const ParspanMachine *machine, double cores) {
  return MIB * (machine->l2_mib * cores + machine->l3_mib * ceil(cores / machine->l3_cores));
}
