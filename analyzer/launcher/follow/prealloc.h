/* Writes zeros ahead of a part that grows quickly. Claiming new pages is most of what its file
 * costs the program, and a free CPU can do that in its place. */
#pragma once

#include "format/records.h"

#include <stdbool.h>

/* Appends zeros until the file has `size` bytes, or until a write fails. Never changes a byte that
 * is there, so the recorder may be writing meanwhile. */
void parspan_prealloc_fill(const char *path, uint64_t size);
/* Cuts off what was not used. The caller holds the part's lock, and `header` is its mapping. */
void parspan_prealloc_drop(const char *path, ParspanPartHeader *header);
