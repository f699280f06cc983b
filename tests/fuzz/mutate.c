/* Changes whole records. A change to bytes alone seldom makes a large number or keeps a length. */
#include "format/encoding.h"
#include "format/records.h"

#include <glib.h>
#include <string.h>

#define MOST_CHANGES 4
#define MOST_COPIES 64

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t most);

/* Offsets in the input. An event's fields follow its tag, and a sized record's its length. */
typedef struct {
  guint start, fields, end;
} Record;

static guint below(GRand *random, size_t limit) {
  return (guint)g_rand_int_range(random, 0, (gint32)limit);
}

/* Small, or next to a power of two. */
static uint64_t telling_number(GRand *random) {
  uint64_t power = below(random, 8) ? UINT64_C(1) << below(random, 64) : 0;
  return below(random, 2) ? below(random, 16) : power + below(random, 3) - 1;
}

static void add_number(GByteArray *bytes, uint64_t number) {
  uint8_t varint[PARSPAN_VARINT_MAX];
  g_byte_array_append(bytes, varint, (guint)(parspan_varint_put(varint, number) - varint));
}

static void list_chunk(const uint8_t *input, ParspanCursor chunk, bool has_cycles,
                       GArray *records) {
  while (chunk.at < chunk.end) {
    const uint8_t *start = chunk.at++;
    unsigned shape = PARSPAN_TAG_SHAPE(*start);
    const uint8_t *fields =
        shape == PARSPAN_SHAPE_SIZED ? parspan_cursor_bytes(&chunk).at : chunk.at;
    for (unsigned i = 0; shape != PARSPAN_SHAPE_SIZED && i <= shape + has_cycles; i++)
      parspan_cursor_number(&chunk);
    if (chunk.overrun)
      return;
    Record record = {(guint)(start - input), (guint)(fields - input), (guint)(chunk.at - input)};
    g_array_append_val(records, record);
  }
}

static const uint8_t *next_magic(const uint8_t *from, const uint8_t *end) {
  static const uint32_t magic = PARSPAN_CHUNK_MAGIC;
  const uint8_t *found = memmem(from, (size_t)(end - from), &magic, sizeof magic);
  return found ? found : end;
}

static GArray *list_records(const GByteArray *input) {
  const size_t before = offsetof(ParspanChunkHeader, magic);
  const size_t after = sizeof(ParspanChunkHeader) - before;
  const uint8_t *end = input->data + input->len;
  GArray *records = g_array_new(FALSE, FALSE, sizeof(Record));
  for (const uint8_t *magic = next_magic(input->data, end); (size_t)(end - magic) > after;) {
    const uint8_t *next = next_magic(magic + after, end);
    bool has_cycles = magic[offsetof(ParspanChunkHeader, flags) - before] & PARSPAN_CHUNK_CYCLES;
    list_chunk(input->data, (ParspanCursor){magic + after, next < end ? next - before : end},
               has_cycles, records);
    magic = next;
  }
  return records;
}

static void add_with_other_field(GByteArray *out, const uint8_t *input, Record record,
                                 GRand *random) {
  guint cut = record.fields + below(random, record.end - record.fields + 1);
  while (cut > record.fields && input[cut - 1] & 0x80)
    cut--;
  ParspanCursor rest = {input + cut, input + record.end};
  parspan_cursor_number(&rest);
  g_autoptr(GByteArray) fields = g_byte_array_new();
  g_byte_array_append(fields, input + record.fields, cut - record.fields);
  add_number(fields, telling_number(random));
  g_byte_array_append(fields, rest.at, (guint)(rest.end - rest.at));
  uint8_t tag = input[record.start];
  g_byte_array_append(out, &tag, 1);
  if (PARSPAN_TAG_SHAPE(tag) == PARSPAN_SHAPE_SIZED)
    add_number(out, fields->len);
  g_byte_array_append(out, fields->data, fields->len);
}

/* Each kind is as likely as the next, however few of it there are. */
static Record choose_record(const uint8_t *input, const GArray *records, GRand *random) {
  guint seen[256] = {0};
  guint kinds = 0;
  Record chosen = {0};
  for (guint i = 0; i < records->len; i++) {
    Record record = g_array_index(records, Record, i);
    uint8_t tag = input[record.start];
    if (++seen[tag] == 1 ? below(random, ++kinds) == 0
                         : tag == input[chosen.start] && below(random, seen[tag]) == 0)
      chosen = record;
  }
  return chosen;
}

/* Gives the record another field, adds another record before it, repeats it or drops it. */
static void change_record(GByteArray *input, const GArray *records, GRand *random) {
  Record record = choose_record(input->data, records, random);
  Record other = g_array_index(records, Record, below(random, records->len));
  g_autoptr(GByteArray) out = g_byte_array_new();
  g_byte_array_append(out, input->data, record.start);
  guint choice = below(random, 8);
  if (choice < 6)
    add_with_other_field(out, input->data, choice < 4 ? record : other, random);
  guint copies = choice == 6 ? below(random, MOST_COPIES) : choice == 4 || choice == 5;
  for (; copies > 0; copies--)
    g_byte_array_append(out, input->data + record.start, record.end - record.start);
  g_byte_array_append(out, input->data + record.end, input->len - record.end);
  g_byte_array_append(g_byte_array_set_size(input, 0), out->data, out->len);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed) {
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  if (!size || below(random, 4) == 0)
    return LLVMFuzzerMutate(bytes, size, most);
  g_autoptr(GByteArray) input = g_byte_array_append(g_byte_array_new(), bytes, (guint)size);
  for (guint count = 1 + below(random, MOST_CHANGES); count > 0; count--) {
    g_autoptr(GArray) records = list_records(input);
    if (records->len)
      change_record(input, records, random);
  }
  size = MIN(input->len, most);
  memcpy(bytes, input->data, size);
  return size;
}
