/* A result as text for a terminal, a line at a time. */
#pragma once

#include "render/render.h"

typedef struct {
  GString *out;
  const char *bold;
  const char *plain;
  bool all_rows;
} ParspanPage;

ParspanPage parspan_page_begin(bool color, bool all_rows);
/* Gives the text. */
char *parspan_page_end(ParspanPage *page);

void parspan_page_print(ParspanPage *page, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* After an empty line. */
void parspan_page_heading(ParspanPage *page, const char *text);
void parspan_page_paragraph(ParspanPage *page, const char *text);
size_t parspan_page_room(const ParspanPage *page);
/* Ends the line with as much of `text` as fits. */
void parspan_page_finish_line(ParspanPage *page, const char *text);
/* A line to be copied, which is never cut. */
void parspan_page_command(ParspanPage *page, const char *command);
void parspan_page_title(ParspanPage *page, const char *lead, char *const *command);
void parspan_page_more(ParspanPage *page, guint hidden);
void parspan_page_warnings(ParspanPage *page, const GPtrArray *warnings);
