#include "render/item.h"

#include <string.h>

static const char *copy(const ParspanItem *item, const char *text) {
  return text ? g_string_chunk_insert_const(item->strings, text) : NULL;
}

ParspanDocument *parspan_document_new(const char *schema, const char *csv_header) {
  ParspanDocument *document = g_new(ParspanDocument, 1);
  *document = (ParspanDocument){.kind = PARSPAN_ITEM_OBJECT,
                                .column = csv_header,
                                .items = g_ptr_array_new_with_free_func(g_free),
                                .strings = g_string_chunk_new(4096)};
  parspan_put_text(document, "schema", schema);
  return document;
}

void parspan_document_free(ParspanDocument *document) {
  g_ptr_array_unref(document->items);
  g_string_chunk_free(document->strings);
  g_free(document);
}

ParspanItem *parspan_put(ParspanItem *parent, const ParspanItem *given) {
  ParspanItem *item = g_memdup2(given, sizeof *given);
  const char **texts[] = {&item->text,   &item->key,   &item->heading, &item->column,
                          &item->record, &item->shown, &item->remark};
  for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
    *texts[i] = copy(parent, *texts[i]);
  bool is_prose = item->kind >= PARSPAN_ITEM_SENTENCE && item->kind <= PARSPAN_ITEM_PICTURE;
  if (is_prose && item->text && !item->heading)
    item->heading = "";
  item->parent = parent;
  item->items = parent->items;
  item->strings = parent->strings;
  g_ptr_array_add(item->items, item);
  *(parent->first ? &parent->latest->next : &parent->first) = item;
  return parent->latest = item;
}

void parspan_put_sentences(ParspanItem *list, char *const *texts, guint count) {
  for (guint i = 0; i < count; i++)
    parspan_put_sentence(list, NULL, texts[i]);
}

void parspan_put_warnings(ParspanItem *parent, const GPtrArray *warnings) {
  ParspanItem *list = PARSPAN_PUT(parent, PARSPAN_ITEM_WARNINGS, "warnings", .heading = "Warnings");
  if (warnings)
    parspan_put_sentences(list, (char **)warnings->pdata, warnings->len);
}

void parspan_put_title(ParspanDocument *document, const char *lead, char *const *command) {
  document->text = parspan_keep(document, parspan_text_command(command));
  parspan_put_line(document, document->text, .heading = lead);
}

const char *parspan_keep(ParspanItem *item, char *text) {
  g_autofree char *taken = text;
  return copy(item, taken);
}

// NOLINTBEGIN(misc-no-recursion): a verb's code, not its data, sets a document's depth
static bool is_shown(const ParspanItem *item, unsigned format) {
  if (item->not_in & format || (!item->heading && item->kind != PARSPAN_ITEM_OBJECT))
    return false;
  for (const ParspanItem *member = item->first; member; member = member->next)
    if (is_shown(member, format))
      return true;
  return item->kind < PARSPAN_ITEM_OBJECT;
}

static void add_shown(GPtrArray *shown, const ParspanItem *item, unsigned format) {
  for (ParspanItem *member = item->first; member; member = member->next) {
    if (!is_shown(member, format))
      continue;
    if (member->heading || parspan_item_is_list(item))
      g_ptr_array_add(shown, member);
    else
      add_shown(shown, member, format);
  }
}
// NOLINTEND(misc-no-recursion)

GPtrArray *parspan_item_list_shown(const ParspanItem *item, unsigned format) {
  GPtrArray *shown = g_ptr_array_new();
  if (item->kind < PARSPAN_ITEM_OBJECT)
    g_ptr_array_add(shown, (void *)item);
  add_shown(shown, item, format);
  return shown;
}

static ParspanFigure figure_size(ParspanItemKind kind, double size) {
  switch (kind) {
  case PARSPAN_ITEM_TIME:
    return parspan_figure_time(parspan_whole(size));
  case PARSPAN_ITEM_COUNT:
    return parspan_figure_count(parspan_whole(size));
  case PARSPAN_ITEM_RATIO:
    return parspan_figure_ratio(size);
  case PARSPAN_ITEM_SHARE:
    return parspan_figure_percent(size);
  default:
    return size != 0 ? (ParspanFigure){"yes"} : (ParspanFigure){"no"};
  }
}

char *parspan_item_describe(const ParspanItem *item) {
  if (item->shown || !parspan_item_is_number(item))
    return g_strdup(item->shown ? item->shown : item->text);
  if (!isfinite(item->number))
    return NULL;
  ParspanFigure size = figure_size(item->kind, fabs((double)item->number));
  bool reads_as_zero = !strpbrk(size.text, "123456789");
  const char *sign = reads_as_zero ? "" : item->number < 0 ? "-" : item->is_signed ? "+" : "";
  return g_strconcat(sign, size.text, NULL);
}
