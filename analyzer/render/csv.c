#include "render/item.h"

#include <string.h>

void parspan_csv_text(GString *out, const char *text, char end) {
  g_autofree char *valid = parspan_text_clean(text ? text : "", PARSPAN_CONTROLS_REPLACED);
  g_autoptr(GString) cell = g_string_new(valid);
  char first = valid[strspn(valid, " ")];   /* LibreOffice may trim spaces */
  if (first && strchr("=+-@\t\r\n", first)) /* a spreadsheet would take it as a formula */
    g_string_prepend_c(cell, '\'');
  const char *quote = strpbrk(valid, ",;\t\"\r\n") ? "\"" : "";
  g_string_replace(cell, "\"", "\"\"", 0);
  g_string_append_printf(out, "%s%s%s%c", quote, cell->str, quote, end);
}

static void append_cell(GString *out, const ParspanItem *cell, char end) {
  if (!cell || !parspan_item_is_number(cell) || !isfinite(cell->number))
    parspan_csv_text(out, cell ? cell->text : NULL, end);
  else if (cell->kind == PARSPAN_ITEM_FLAG)
    parspan_csv_text(out, cell->number != 0 ? "true" : "false", end);
  else
    g_string_append_printf(out, "%.*Lf%c", cell->kind <= PARSPAN_ITEM_COUNT ? 0 : 4, cell->number,
                           end);
}

// NOLINTBEGIN(misc-no-recursion): a verb's code, not its data, sets a document's depth
static const ParspanItem *find_cell(const ParspanItem *object, const char *column, bool by_key) {
  for (const ParspanItem *member = object->first; member; member = member->next) {
    const char *name = member->column || !by_key ? member->column : member->key;
    if (member->not_in & PARSPAN_IN_CSV || member->record || parspan_item_is_list(member))
      continue;
    const ParspanItem *cell = member->kind == PARSPAN_ITEM_OBJECT
                                  ? find_cell(member, column, by_key && !member->key)
                              : g_strcmp0(name, column) == 0 ? member
                                                             : NULL;
    if (cell)
      return cell;
  }
  return NULL;
}

static void append_record(GString *out, const ParspanItem *record, char **columns) {
  const ParspanItem label = {.kind = PARSPAN_ITEM_TEXT, .text = record->record};
  for (; *columns; columns++) {
    const ParspanItem *cell = strcmp(*columns, "record") == 0 ? &label : NULL;
    for (const ParspanItem *scope = record; scope && !cell; scope = scope->parent)
      cell = parspan_item_is_list(scope) ? NULL : find_cell(scope, *columns, scope == record);
    append_cell(out, cell, columns[1] ? ',' : '\n');
  }
}

static void append_records(GString *out, const ParspanItem *item, char **columns) {
  if (item->not_in & PARSPAN_IN_CSV)
    return;
  if (item->record)
    append_record(out, item, columns);
  for (const ParspanItem *member = item->first; member; member = member->next)
    append_records(out, member, columns);
}
// NOLINTEND(misc-no-recursion)

char *parspan_document_to_csv(const ParspanDocument *document) {
  g_auto(GStrv) columns = g_strsplit(document->column, ",", -1);
  GString *out = g_string_append_c(g_string_new(document->column), '\n');
  append_records(out, document, columns);
  return g_string_free(out, FALSE);
}
