/* A document as text for a terminal. */
#include "render/item.h"

#include <string.h>

#define INDENT 2
#define GAP 2
#define LABEL_COLUMNS 12
#define FIGURE_COLUMNS 9
#define MOST_CELL_COLUMNS 32
#define LEAST_ROOM 7

typedef struct {
  GString *out;
  size_t column;
  bool color;
  bool all_rows;
  bool is_fresh; /* at the start, or under a heading */
} Terminal;

static size_t room(const Terminal *terminal) {
  return PARSPAN_COLUMNS - MIN(terminal->column, PARSPAN_COLUMNS - LEAST_ROOM);
}

/* Writes as much as fits, from `column` or else from where the line has got to. */
static void write_at(Terminal *terminal, size_t column, const char *text, bool is_bold) {
  for (; terminal->column < column; terminal->column++)
    g_string_append_c(terminal->out, ' ');
  g_autofree char *fitted = parspan_text_fit(text, room(terminal));
  g_string_append_printf(terminal->out, is_bold && terminal->color ? "\033[1m%s\033[0m" : "%s",
                         fitted);
  terminal->column += parspan_text_width(fitted);
}

static void end_line(Terminal *terminal) {
  GString *out = terminal->out;
  while (out->len && out->str[out->len - 1] == ' ')
    g_string_truncate(out, out->len - 1);
  g_string_append_c(out, '\n');
  terminal->column = 0;
  terminal->is_fresh = false;
}

static void end_wrapped(Terminal *terminal, size_t column, const char *text) {
  write_at(terminal, column, "", false);
  parspan_text_flow(terminal->out, PARSPAN_COLUMNS - room(terminal), text ? text : "");
  end_line(terminal);
}

static void skip_line(Terminal *terminal) {
  if (!terminal->is_fresh)
    end_line(terminal);
}

static void print_heading(Terminal *terminal, const char *heading) {
  skip_line(terminal);
  if (*heading) {
    write_at(terminal, 0, heading, true);
    end_line(terminal);
  }
  terminal->is_fresh = true;
}

/* A place's function gets only the room that is left. A text's remark has its own lines. */
static void end_with_cell(Terminal *terminal, size_t column, const ParspanItem *cell) {
  g_autofree char *words = parspan_item_describe(cell);
  if (cell->kind == PARSPAN_ITEM_SENTENCE)
    write_at(terminal, column, "- ", false);
  if (cell->kind != PARSPAN_ITEM_PLACE) {
    end_wrapped(terminal, column, words);
    if (cell->remark)
      end_wrapped(terminal, column, cell->remark);
    return;
  }
  write_at(terminal, column, words ? words : "", false);
  if (cell->remark && room(terminal) > LEAST_ROOM)
    write_at(terminal, terminal->column + 1, cell->remark, false);
  end_line(terminal);
}

static void print_figure(Terminal *terminal, const ParspanItem *cell) {
  g_autofree char *words = parspan_item_describe(cell);
  if (!words)
    return;
  write_at(terminal, INDENT, cell->heading, false);
  bool is_paragraph = !*cell->heading && !parspan_item_is_number(cell);
  size_t column = is_paragraph ? INDENT : MAX(terminal->column + 1, INDENT + LABEL_COLUMNS);
  if (!parspan_item_is_number(cell)) {
    end_with_cell(terminal, column, cell);
    return;
  }
  write_at(terminal, column + FIGURE_COLUMNS - MIN(strlen(words), FIGURE_COLUMNS), words,
           cell->is_bold);
  end_wrapped(terminal, terminal->column + GAP + 1, cell->remark);
}

static char *describe_cell(const ParspanItem *cell) {
  g_autofree char *words = parspan_item_describe(cell);
  g_autoptr(GString) text = g_string_new(words ? words : "-");
  if (words && cell->whole > 0)
    g_string_printf(text, "%5s %8s",
                    parspan_figure_percent((double)cell->number / cell->whole).text, words);
  return parspan_text_fit(g_string_append(text, cell->remark ? cell->remark : "")->str,
                          MOST_CELL_COLUMNS);
}

static int by_side(const void *a, const void *b) {
  const ParspanItem *cells[] = {*(ParspanItem *const *)a, *(ParspanItem *const *)b};
  int sides[2];
  for (int i = 0; i < 2; i++)
    sides[i] = cells[i]->is_caption ? -1 : cells[i]->kind == PARSPAN_ITEM_PLACE;
  return sides[0] - sides[1];
}

static void print_row(Terminal *terminal, const GPtrArray *cells, const size_t *widths,
                      bool is_header) {
  size_t column = INDENT;
  for (guint i = 0; i < cells->len; i++) {
    const ParspanItem *cell = cells->pdata[i];
    bool is_number = parspan_item_is_number(cell);
    if (cell->is_caption)
      continue;
    if (i + 1 == cells->len && !is_number && !is_header) {
      end_with_cell(terminal, column, cell);
      return;
    }
    g_autofree char *text = is_header ? g_strdup(cell->heading) : describe_cell(cell);
    write_at(terminal, column + (is_number ? widths[i] - parspan_text_width(text) : 0), text,
             cell->is_bold && !is_header);
    column += widths[i] + GAP;
  }
  end_line(terminal);
}

/* Gives whether any column has a heading. */
static bool measure_row(const GPtrArray *cells, size_t *widths) {
  bool has_header = false;
  for (guint i = 0; i < cells->len; i++) {
    const ParspanItem *cell = cells->pdata[i];
    g_autofree char *text = describe_cell(cell);
    widths[i] = MAX(widths[i], MAX(parspan_text_width(text), parspan_text_width(cell->heading)));
    has_header |= *cell->heading != '\0';
  }
  return has_header;
}

static void print_table(Terminal *terminal, const GPtrArray *rows) {
  g_autoptr(GPtrArray) table = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
  for (guint i = 0; i < rows->len; i++)
    g_ptr_array_add(table, parspan_item_list_shown(rows->pdata[i], PARSPAN_IN_TEXT));
  GPtrArray **cells = (GPtrArray **)table->pdata;
  g_autofree size_t *widths = g_new0(size_t, cells[0]->len);
  bool has_header = false;
  for (guint i = 0; i < rows->len; i++) {
    g_assert(cells[i]->len == cells[0]->len);
    g_ptr_array_sort(cells[i], by_side);
    has_header = measure_row(cells[i], widths);
  }
  if (has_header)
    print_row(terminal, cells[0], widths, true);
  const char *caption = NULL; /* a document has one copy of each string */
  for (guint i = 0; i < rows->len; i++) {
    const ParspanItem *first = cells[i]->pdata[0];
    if (first->is_caption && first->text && first->text != caption) {
      end_line(terminal);
      write_at(terminal, INDENT, first->heading, false);
      end_with_cell(terminal, terminal->column + 1, first);
    }
    caption = first->text;
    print_row(terminal, cells[i], widths, false);
  }
}

/* Gives how many it leaves for --all. */
static guint cut_rows(GPtrArray *rows, const ParspanItem *list) {
  guint kept = 0;
  guint count = rows->len;
  for (guint i = 0; i < count; i++)
    if (!((const ParspanItem *)rows->pdata[i])->is_minor)
      rows->pdata[kept++] = rows->pdata[i];
  g_ptr_array_set_size(rows, (int)kept);
  if (list->most && kept > list->most)
    g_ptr_array_remove_range(rows, list->most - list->last, kept - list->most);
  return count - rows->len;
}

// NOLINTBEGIN(misc-no-recursion): a verb's code, not its data, sets a document's depth
static void print_section(Terminal *terminal, const ParspanItem *section);

static void print_list(Terminal *terminal, const ParspanItem *list) {
  g_autoptr(GPtrArray) rows = parspan_item_list_shown(list, PARSPAN_IN_TEXT);
  guint hidden = terminal->all_rows ? 0 : cut_rows(rows, list);
  if (!rows->len)
    return;
  const ParspanItem *first = rows->pdata[0];
  bool has_sections = first->kind == PARSPAN_ITEM_OBJECT && first->heading;
  if (*list->heading || first->kind != PARSPAN_ITEM_SENTENCE)
    print_heading(terminal, list->heading);
  for (guint i = 0; has_sections && i < rows->len; i++)
    print_section(terminal, rows->pdata[i]);
  if (!has_sections)
    print_table(terminal, rows);
  if (hidden)
    g_string_append_printf(terminal->out, "%s  and %u more: --all shows them\n",
                           has_sections ? "\n" : "", hidden);
  if (list->remark)
    end_wrapped(terminal, INDENT, list->remark);
}

static void print_item(Terminal *terminal, const ParspanItem *item) {
  if (parspan_item_is_list(item)) {
    print_list(terminal, item);
  } else if (item->kind == PARSPAN_ITEM_OBJECT) {
    print_section(terminal, item);
  } else if (item->kind == PARSPAN_ITEM_SENTENCE || item->kind == PARSPAN_ITEM_VERDICT) {
    skip_line(terminal);
    end_wrapped(terminal, 0, item->text);
  } else if (item->kind == PARSPAN_ITEM_LINE) {
    write_at(terminal, item->parent->heading ? INDENT : 0, item->heading, false);
    write_at(terminal, terminal->column + (*item->heading != '\0'), item->text, false);
    end_line(terminal);
  } else if (item->kind == PARSPAN_ITEM_COMMAND) {
    g_autofree char *printable = parspan_text_printable(item->text);
    g_string_append_printf(terminal->out, "%*s%s\n", INDENT, "", printable);
    terminal->is_fresh = false;
  } else if (item->kind != PARSPAN_ITEM_PICTURE) {
    print_figure(terminal, item);
  }
}

static void print_section(Terminal *terminal, const ParspanItem *section) {
  g_autoptr(GPtrArray) items = parspan_item_list_shown(section, PARSPAN_IN_TEXT);
  if (section->heading)
    print_heading(terminal, section->heading);
  for (guint i = 0; i < items->len; i++)
    print_item(terminal, items->pdata[i]);
}
// NOLINTEND(misc-no-recursion)

char *parspan_document_to_text(const ParspanDocument *document, bool color, bool all_rows) {
  Terminal terminal = {
      .out = g_string_new(NULL), .color = color, .all_rows = all_rows, .is_fresh = true};
  print_section(&terminal, document);
  return g_string_free(terminal.out, FALSE);
}
