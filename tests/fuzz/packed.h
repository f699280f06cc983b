/* A fuzzer's input: a run marker, then files without their padding. The files are a part, its
 * samples, and the part of a second run. Any at the end may be missing.
 *
 * Headers are found by their magic, so that bytes can be inserted and removed. A size or checksum
 * of 0 in a header is filled in, and a checksum of 1 leaves its chunk unsealed. Other values are
 * kept, so that wrong ones occur too. */
#pragma once

#include <glib.h>

#define PACKED_RUN_ID "run"
#define PACKED_SAMPLES_NAME "1-0.samples"

/* Appends a whole file. */
void packed_add_file(GByteArray *packed, GBytes *file);
/* Each takes its piece off the start of `size` bytes at `*packed`, and is empty if they are. */
GByteArray *packed_take_marker(const guint8 **packed, size_t *size);
GByteArray *packed_take_file(const guint8 **packed, size_t *size);
