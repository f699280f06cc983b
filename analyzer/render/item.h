/* How the renderers read a document's items. `format` is one of PARSPAN_IN_TEXT and its like. */
#pragma once

#include "render/document.h"

static inline bool parspan_item_is_number(const ParspanItem *item) {
  return item->kind <= PARSPAN_ITEM_FLAG;
}

static inline bool parspan_item_is_list(const ParspanItem *item) {
  return item->kind >= PARSPAN_ITEM_LIST;
}

/* What people see of an object, or the rows that they see of a list. A cell gives itself. */
GPtrArray *parspan_item_list_shown(const ParspanItem *item, unsigned format);
/* The value as people read it, or NULL if it is unknown. */
char *parspan_item_describe(const ParspanItem *item);
