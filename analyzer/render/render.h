/* Pieces for the text and CSV renderers. Users' names and paths pass through them as plain text. */
#pragma once

#include "profile/numbers.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PARSPAN_COLUMNS 100

typedef enum {
  PARSPAN_FORMAT_TEXT,
  PARSPAN_FORMAT_JSON,
  PARSPAN_FORMAT_CSV,
  PARSPAN_FORMAT_HTML,
} ParspanFormat;

/* A short string by value, so that it can stand in a call's arguments. */
typedef struct {
  char text[32];
} ParspanFigure;

/* Three significant digits: "81.2 ms", "2.72", "1,204", "48%". */
ParspanFigure parspan_figure_time(uint64_t ns);
ParspanFigure parspan_figure_ratio(double ratio);
ParspanFigure parspan_figure_count(uint64_t count);
ParspanFigure parspan_figure_percent(double share);

#define PARSPAN_TIME(ns) (parspan_figure_time(ns).text)
#define PARSPAN_RATIO(part, whole) (parspan_figure_ratio(parspan_ratio(part, whole)).text)
#define PARSPAN_PERCENT(part, whole) (parspan_figure_percent(parspan_ratio(part, whole)).text)

static inline const char *parspan_plural(uint64_t count) {
  return count == 1 ? "" : "s";
}

typedef enum {
  PARSPAN_CONTROLS_REPLACED, /* by "?" */
  PARSPAN_CONTROLS_ESCAPED,  /* as in JSON */
} ParspanControls;

/* Valid UTF-8 with no characters that a terminal would act on, or that reorder text. */
char *parspan_text_printable(const char *text);
/* The same, but it keeps the controls below the space, which formats have their own rules for. */
char *parspan_text_clean(const char *text, ParspanControls controls);
/* Printable, and cut in the middle to at most `columns`. */
char *parspan_text_fit(const char *text, size_t columns);
size_t parspan_text_width(const char *printable);
/* Goes on with a line that has got to `column`, and indents further lines as far. */
void parspan_text_flow(GString *out, size_t column, const char *paragraph);
/* The words as a shell would take them. */
char *parspan_text_command(char *const *words);

/* Appends one cell and `end`. NULL is an empty cell. */
void parspan_csv_text(GString *out, const char *text, char end);
