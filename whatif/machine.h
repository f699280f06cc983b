/* The machine that a forecast is for. docs/machine.md has its text. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PARSPAN_MAX_CORES 4096U
#define PARSPAN_MOST_CURVE_POINTS 64U
#define PARSPAN_DEFAULT_MACHINE "default"

/* A figure against the number of cores in use, which rises from point to point. */
typedef struct {
  uint32_t count;
  struct {
    uint32_t cores;
    double value;
  } at[PARSPAN_MOST_CURVE_POINTS];
} ParspanCoreCurve;

typedef struct {
  char name[64];
  double cores;
  double domains;                  /* of memory */
  double l2_mib;                   /* of each core */
  double l3_mib;                   /* of each group */
  double l3_cores;                 /* in such a group */
  ParspanCoreCurve triad_gb_per_s; /* as STREAM counts it */
  ParspanCoreCurve line_ns;
  ParspanCoreCurve fork_join_us;
} ParspanMachine;

/* `text` may be any bytes. `source` is for messages, and is the name if the text has none. */
gboolean parspan_machine_parse(ParspanMachine *machine, const char *text, size_t size,
                               const char *source, GError **error);
/* A name of one that comes with parspan, or else a file. */
gboolean parspan_machine_find(ParspanMachine *machine, const char *name, GError **error);
char *parspan_machine_to_text(const ParspanMachine *machine);
const ParspanMachine *parspan_machine_default(void);

/* Between two points it is on the line. Beyond the last it stays as it is. */
double parspan_core_curve_at(const ParspanCoreCurve *curve, double cores);
/* These take more cores than the machine has for several such machines. Bandwidth counts the lines
 * that a store fills, which STREAM leaves out. */
double parspan_machine_bytes_per_ns(const ParspanMachine *machine, double cores);
double parspan_machine_fork_join_ns(const ParspanMachine *machine, double cores);
/* The L2 and L3 that its first cores reach. */
double parspan_machine_cache_bytes(const ParspanMachine *machine, double cores);

/* machines.c: the text of those that come with parspan. It ends with a NULL name. */
typedef struct {
  const char *name;
  const char *summary;
  const char *text;
} ParspanKnownMachine;
extern const ParspanKnownMachine parspan_known_machines[];
