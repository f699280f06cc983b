/* A verb's result as a tree of plain items, from which every format is rendered.
 *
 *   ParspanItem *document = parspan_document_new("parspan-example-1", "record,file,work_ns");
 *   parspan_put_verdict(document, "verdict", verdict);
 *   ParspanItem *sites = parspan_put_list(document, "sites", .heading = "Sites", .most = 10);
 *   ParspanItem *row = parspan_put_object(sites, NULL, .record = "site");
 *   parspan_put_text(row, "file", file);
 *   parspan_put_time(row, "work_ns", work_ns, .heading = "work", .whole = all_work_ns);
 *   parspan_put_warnings(document, warnings);
 *
 * JSON has the items with a key, and the members of lists. The members of an object with no key
 * belong to the object around it.
 *
 * Text and the page show the items with a heading, which may be "". An object with a heading is a
 * section; without one, its members stand in its place. A cell in a section is a figure, or, if it
 * is text with the heading "", a paragraph. A list is a table, whose rows must all show the same
 * columns. A list of sections, or of sentences, is shown as those. The page has a section of one
 * picture and one table side by side.
 *
 * CSV has a line for each object with a `record`, in the document's order. A column takes the
 * record's cell with that key, or a cell that names it as its `column`. Such a cell may also be in
 * an object within the record or around it. */
#pragma once

#include "render/render.h"

#include <math.h>

/* In this order: whole numbers, other numbers, text, prose, and what has members. */
typedef enum {
  PARSPAN_ITEM_TIME, /* in nanoseconds */
  PARSPAN_ITEM_COUNT,
  PARSPAN_ITEM_RATIO,
  PARSPAN_ITEM_SHARE,
  PARSPAN_ITEM_FLAG,
  PARSPAN_ITEM_TEXT,  /* wrapped, where it ends a line */
  PARSPAN_ITEM_PLACE, /* a name in the user's program: in text it ends its row, and is cut to fit */
  PARSPAN_ITEM_SENTENCE,
  PARSPAN_ITEM_VERDICT, /* the sentence that opens the page */
  PARSPAN_ITEM_LINE,    /* its heading and its text, cut to one line */
  PARSPAN_ITEM_COMMAND, /* never cut */
  PARSPAN_ITEM_PICTURE, /* the function of this name in web/main.js draws it from the JSON */
  PARSPAN_ITEM_OBJECT,
  PARSPAN_ITEM_LIST,
  PARSPAN_ITEM_WARNINGS,
} ParspanItemKind;

enum {
  PARSPAN_IN_TEXT = 1 << PARSPAN_FORMAT_TEXT,
  PARSPAN_IN_JSON = 1 << PARSPAN_FORMAT_JSON,
  PARSPAN_IN_CSV = 1 << PARSPAN_FORMAT_CSV,
  PARSPAN_IN_PAGE = 1 << PARSPAN_FORMAT_HTML,
};

typedef struct ParspanItem {
  long double number; /* it holds any uint64_t; unknown unless it is finite */
  const char *text;   /* unknown if NULL */
  ParspanItemKind kind;
  unsigned not_in; /* the formats that leave it out, with all that it holds */
  const char *key;
  const char *heading;
  const char *column; /* of the document itself: the CSV's header */
  const char *record; /* the value of the CSV's column "record", if it has that */

  /* For text and the page only. */
  const char *shown;  /* in place of the value */
  const char *remark; /* after it: a figure's meaning, a mark, a place's function, a legend */
  double whole;       /* the number is also shown as a share of this */
  double bar;         /* the share of the cell that the page fills */
  bool is_hot;        /* critical or lost time */
  bool is_bold;
  bool is_signed;
  bool is_caption; /* text has this column above each run of rows that share it */
  bool is_minor;   /* text leaves this row for --all */
  guint most;      /* and likewise a list's rows beyond so many, */
  guint last;      /* of which so many are its last */

  struct ParspanItem *parent;
  struct ParspanItem *first; /* of its members */
  struct ParspanItem *latest;
  struct ParspanItem *next;
  GPtrArray *items; /* these two own all that the document holds */
  GStringChunk *strings;
} ParspanItem;

/* The item at the top. Its `text` is the command that it is about, if any. */
typedef ParspanItem ParspanDocument;

/* `csv_header` must outlive it. */
ParspanDocument *parspan_document_new(const char *schema, const char *csv_header);
void parspan_document_free(ParspanDocument *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanDocument, parspan_document_free)

/* Appends a copy of the item and its strings, and gives that. */
ParspanItem *parspan_put(ParspanItem *parent, const ParspanItem *given);

/* After the value come any other fields, such as `.heading = "work"`. */
#define PARSPAN_PUT(parent, what, name, ...)                                                       \
  parspan_put(parent, &(ParspanItem){.kind = (what), .key = (name), __VA_ARGS__})
#define parspan_put_time(to, key, ...)                                                             \
  PARSPAN_PUT(to, PARSPAN_ITEM_TIME, key, .number = __VA_ARGS__)
#define parspan_put_count(to, key, ...)                                                            \
  PARSPAN_PUT(to, PARSPAN_ITEM_COUNT, key, .number = __VA_ARGS__)
#define parspan_put_ratio(to, key, ...)                                                            \
  PARSPAN_PUT(to, PARSPAN_ITEM_RATIO, key, .number = __VA_ARGS__)
#define parspan_put_share(to, key, ...)                                                            \
  PARSPAN_PUT(to, PARSPAN_ITEM_SHARE, key, .number = __VA_ARGS__)
#define parspan_put_flag(to, key, ...)                                                             \
  PARSPAN_PUT(to, PARSPAN_ITEM_FLAG, key, .number = __VA_ARGS__)
#define parspan_put_text(to, key, ...) PARSPAN_PUT(to, PARSPAN_ITEM_TEXT, key, .text = __VA_ARGS__)
#define parspan_put_place(to, key, ...)                                                            \
  PARSPAN_PUT(to, PARSPAN_ITEM_PLACE, key, .text = __VA_ARGS__)
#define parspan_put_object(to, key, ...) PARSPAN_PUT(to, PARSPAN_ITEM_OBJECT, key, __VA_ARGS__)
#define parspan_put_list(to, key, ...) PARSPAN_PUT(to, PARSPAN_ITEM_LIST, key, __VA_ARGS__)
/* These are shown without being given a heading. */
#define parspan_put_sentence(to, key, ...)                                                         \
  PARSPAN_PUT(to, PARSPAN_ITEM_SENTENCE, key, .text = __VA_ARGS__)
#define parspan_put_verdict(to, key, ...)                                                          \
  PARSPAN_PUT(to, PARSPAN_ITEM_VERDICT, key, .text = __VA_ARGS__)
#define parspan_put_command(to, key, ...)                                                          \
  PARSPAN_PUT(to, PARSPAN_ITEM_COMMAND, key, .text = __VA_ARGS__)
#define parspan_put_line(to, ...) PARSPAN_PUT(to, PARSPAN_ITEM_LINE, NULL, .text = __VA_ARGS__)
#define parspan_put_picture(to, ...)                                                               \
  PARSPAN_PUT(to, PARSPAN_ITEM_PICTURE, NULL, .text = __VA_ARGS__)

/* Fills a list with `count` strings. */
void parspan_put_sentences(ParspanItem *list, char *const *texts, guint count);
/* NULL is none. */
void parspan_put_warnings(ParspanItem *parent, const GPtrArray *warnings);
/* "Profile of ./solver input.dat". */
void parspan_put_title(ParspanDocument *document, const char *lead, char *const *command);

/* Strings that live as long as the item's document. The first takes `text`, which may be NULL. */
const char *parspan_keep(ParspanItem *item, char *text);
#define parspan_words(item, ...) parspan_keep(item, g_strdup_printf(__VA_ARGS__))

static inline long double parspan_known_if(bool is_known, long double number) {
  return is_known ? number : NAN;
}

static inline long double parspan_unless_zero(long double number) {
  return parspan_known_if(number != 0, number);
}

char *parspan_document_to_text(const ParspanDocument *document, bool color, bool all_rows);
char *parspan_document_to_json(const ParspanDocument *document);
char *parspan_document_to_csv(const ParspanDocument *document);
char *parspan_document_to_html(const ParspanDocument *document);
