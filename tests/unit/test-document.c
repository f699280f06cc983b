/* One document in each format. */
#include "render/document.h"

#include <json-glib/json-glib.h>
#include <string.h>

#define HOSTILE "=\033[2J</script>\u200f\",\n\xff"

static void assert_taken(char *text, const char *expected) {
  g_assert_cmpstr(text, ==, expected);
  g_free(text);
}

static void assert_text(const ParspanDocument *document, bool all_rows, const char *expected) {
  assert_taken(parspan_document_to_text(document, false, all_rows), expected);
}

/* `expected` has no spaces, and ' for ". */
static void assert_json(const ParspanDocument *document, const char *expected) {
  g_autofree char *text = parspan_document_to_json(document);
  g_autoptr(JsonNode) root = json_from_string(text, NULL);
  assert_taken(g_strdelimit(json_to_string(root, FALSE), "\"", '\''), expected);
}

static ParspanDocument *two_sites(void) {
  ParspanDocument *document = parspan_document_new("s", "record,site,work_ns,gain,exact");
  ParspanItem *list = parspan_put_list(document, "sites", .heading = "Sites");
  for (int i = 0; i < 2; i++) {
    ParspanItem *row = parspan_put_object(list, NULL, .record = "site");
    parspan_put_place(row, "site", i ? "b.c:20" : "a.c:1", .heading = "site", .remark = "f");
    parspan_put_time(row, "work_ns", i ? 500 : 1499.6, .heading = "work", .whole = 2000);
    parspan_put_ratio(row, "gain", parspan_known_if(!i, 2.5), .heading = "gain", .is_bold = true);
    parspan_put_flag(row, "exact", i);
  }
  return document;
}

static void test_a_column_is_in_each_format(void) {
  g_autoptr(ParspanDocument) document = two_sites();
  assert_text(document, false,
              "Sites\n"
              "            work  gain  site\n"
              "    75%  1.50 us  2.50  a.c:1 f\n"
              "    25%   500 ns     -  b.c:20 f\n");
  assert_json(document, "{'schema':'s','sites':["
                        "{'site':'a.c:1','work_ns':1500,'gain':2.5,'exact':false},"
                        "{'site':'b.c:20','work_ns':500,'gain':null,'exact':true}]}");
  assert_taken(parspan_document_to_csv(document), "record,site,work_ns,gain,exact\n"
                                                  "site,a.c:1,1500,2.5000,false\n"
                                                  "site,b.c:20,500,,true\n");
  g_autofree char *page = parspan_document_to_html(document);
  g_assert_nonnull(strstr(page, "\"heading\":\"work\",\"text\":\"500 ns\",\"number\":500.0,"
                                "\"bar\":0.25"));
}

static void test_colour_takes_no_columns(void) {
  g_autoptr(ParspanDocument) document = two_sites();
  g_autofree char *colored = parspan_document_to_text(document, true, false);
  g_autoptr(GString) plain = g_string_new(colored);
  g_assert_cmpuint(g_string_replace(plain, "\033[1m", "", 0), ==, 3);
  g_assert_cmpuint(g_string_replace(plain, "\033[0m", "", 0), ==, 3);
  assert_text(document, false, plain->str);
}

static void test_numbers(void) {
  g_autoptr(ParspanDocument) document = parspan_document_new("s", "big,less,endless");
  ParspanItem *row = parspan_put_object(document, NULL, .record = "");
  parspan_put_count(row, "big", (UINT64_C(1) << 62) + 1);
  parspan_put_time(row, "less", -2000, .heading = "Less", .remark = "than before");
  parspan_put_time(row, NULL, 2000, .heading = "More", .is_signed = true);
  parspan_put_ratio(row, NULL, -0.001, .heading = "Same", .is_signed = true);
  parspan_put_time(row, "endless", INFINITY, .heading = "Unknown");
  assert_text(document, false,
              "  Less         -2.00 us   than before\n"
              "  More         +2.00 us\n"
              "  Same             0.00\n");
  assert_json(document, "{'schema':'s','big':4611686018427387905,'less':-2000,'endless':null}");
  assert_taken(parspan_document_to_csv(document), "big,less,endless\n4611686018427387905,-2000,\n");
}

static void test_sections_and_nesting_are_independent(void) {
  g_autoptr(ParspanDocument) document = parspan_document_new("s", "n");
  parspan_put_verdict(document, "verdict", "Fine.");
  parspan_put_command(document, "command", NULL);
  ParspanItem *section = parspan_put_object(document, NULL, .heading = "Run");
  parspan_put_text(parspan_put_object(section, "inner"), "clock", "cpu", .heading = "Clock");
  parspan_put_count(parspan_put_object(document, NULL, .heading = "Empty"), "n", 1);
  parspan_put_list(document, "none", .heading = "None");
  assert_text(document, false, "Fine.\n\nRun\n  Clock       cpu\n");
  assert_json(document, "{'schema':'s','verdict':'Fine.','command':null,"
                        "'inner':{'clock':'cpu'},'n':1,'none':[]}");
}

static void test_not_in(void) {
  g_autoptr(ParspanDocument) document = parspan_document_new("s", "name");
  static const char *const names[] = {"no-text", "no-json", "no-csv", "no-page"};
  ParspanItem *list = parspan_put_list(document, "rows", .heading = "");
  for (unsigned format = 0; format < G_N_ELEMENTS(names); format++)
    parspan_put_text(parspan_put_object(list, NULL, .record = "", .not_in = 1U << format), "name",
                     names[format], .heading = "");
  char *texts[] = {parspan_document_to_text(document, false, true),
                   parspan_document_to_json(document), parspan_document_to_csv(document),
                   parspan_document_to_html(document)};
  for (size_t format = 0; format < G_N_ELEMENTS(texts); format++) {
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
      g_assert_cmpint(strstr(texts[format], names[i]) == NULL, ==, i == format);
    g_free(texts[format]);
  }
}

static void test_records_take_named_cells_around_them(void) {
  g_autoptr(ParspanDocument) document = parspan_document_new("s", "record,name,n,trips");
  parspan_put_count(document, "n", 99);
  ParspanItem *site = parspan_put_object(parspan_put_list(document, NULL), NULL, .record = "site");
  parspan_put_text(site, "where", "a.c", .column = "name");
  ParspanItem *trips = parspan_put_object(site, "trips");
  parspan_put_count(trips, "n", 98);
  parspan_put_count(trips, "mean", 7, .column = "trips");
  ParspanItem *event = parspan_put_object(site, NULL, .record = "event");
  parspan_put_count(event, "n", 1);
  parspan_put_count(event, "trips", NAN);
  assert_taken(parspan_document_to_csv(document),
               "record,name,n,trips\nsite,a.c,,7\nevent,a.c,1,\n");
}

static ParspanDocument *count_to(int count) {
  ParspanDocument *document = parspan_document_new("s", "n");
  parspan_put_warnings(document, NULL);
  ParspanItem *list = parspan_put_list(document, "rows", .heading = "", .most = 3, .last = 1);
  for (int i = 1; i <= count; i++)
    parspan_put_count(parspan_put_object(list, NULL, .is_minor = i == 2), "n", i, .heading = "");
  return document;
}

static void test_rows_left_for_all(void) {
  g_autoptr(ParspanDocument) document = count_to(6);
  assert_text(document, false, "  1\n  3\n  6\n  and 3 more: --all shows them\n");
  assert_text(document, true, "  1\n  2\n  3\n  4\n  5\n  6\n");
}

static void test_the_page_cuts_long_lists(void) {
  g_autoptr(ParspanDocument) document = count_to(2000);
  g_autofree char *page = parspan_document_to_html(document);
  g_assert_nonnull(strstr(page, "\"count\":2000"));
  g_assert_nonnull(strstr(page, "\"1,024\""));
  g_assert_null(strstr(page, "\"1,025\""));
}

static void test_captions_cards_and_sentences(void) {
  g_autoptr(ParspanDocument) document = parspan_document_new("s", "n");
  static const char *const places[] = {NULL, "a.c", "a.c"};
  ParspanItem *table = parspan_put_list(document, NULL, .heading = "");
  for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
    ParspanItem *row = parspan_put_object(table, NULL);
    parspan_put_count(row, NULL, i, .heading = "n");
    parspan_put_place(row, NULL, places[i], .heading = "In", .is_caption = true);
  }
  ParspanItem *cards = parspan_put_list(document, NULL, .heading = "", .most = 1);
  for (int i = 0; i < 2; i++)
    parspan_put_sentences(
        parspan_put_list(parspan_put_object(cards, NULL, .heading = "Card"), NULL, .heading = ""),
        (char *[]){"One.", "Two."}, 2);
  assert_text(document, false,
              "  n\n  0\n\n  In a.c\n  1\n  2\n\n"
              "Card\n  - One.\n  - Two.\n\n  and 1 more: --all shows them\n");
}

static ParspanDocument *everywhere(const char *name) {
  ParspanDocument *document = parspan_document_new("s", "name");
  parspan_put_title(document, "Of", (char *[]){(char *)name, NULL});
  parspan_put_verdict(document, "verdict", name);
  parspan_put_text(parspan_put_object(document, NULL, .heading = name), NULL, name,
                   .heading = "Text", .remark = name);
  ParspanItem *row =
      parspan_put_object(parspan_put_list(document, "rows", .heading = ""), NULL, .record = "");
  parspan_put_place(row, "name", name, .heading = "place", .remark = name);
  parspan_put_text(row, NULL, name, .heading = "text");
  parspan_put_count(row, NULL, 1, .heading = "n");
  return document;
}

static void test_text_stays_in_its_columns(void) {
  g_autoptr(GString) name = g_string_new(HOSTILE);
  for (int i = 0; i < 150; i++)
    g_string_append(name, "一");
  g_autoptr(ParspanDocument) document = everywhere(name->str);
  g_autofree char *text = parspan_document_to_text(document, false, false);
  g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
  for (char **line = lines; *line; line++) {
    assert_taken(parspan_text_printable(*line), *line);
    g_assert_cmpuint(parspan_text_width(*line), <=, PARSPAN_COLUMNS);
  }
}

static void test_names_stay_text(void) {
  g_autoptr(ParspanDocument) document = everywhere(HOSTILE);
  assert_taken(parspan_document_to_csv(document), "name\n\"'=\033[2J</script>?\"\",\n\ufffd\"\n");
  g_autofree char *page = parspan_document_to_html(document);
  g_autoptr(GString) copy = g_string_new(page);
  g_assert_cmpuint(g_string_replace(copy, "</script>", "", 0), ==, 2);
  g_assert_null(strstr(page, "\u200f"));
  g_assert_true(g_utf8_validate(page, -1, NULL));
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_set_prgname("parspan test");
  g_test_add_func("/document/column", test_a_column_is_in_each_format);
  g_test_add_func("/document/numbers", test_numbers);
  g_test_add_func("/document/nesting", test_sections_and_nesting_are_independent);
  g_test_add_func("/document/not-in", test_not_in);
  g_test_add_func("/document/names", test_names_stay_text);
  g_test_add_func("/csv/records", test_records_take_named_cells_around_them);
  g_test_add_func("/page/long-lists", test_the_page_cuts_long_lists);
  g_test_add_func("/text/colour", test_colour_takes_no_columns);
  g_test_add_func("/text/all", test_rows_left_for_all);
  g_test_add_func("/text/lists", test_captions_cards_and_sentences);
  g_test_add_func("/text/columns", test_text_stays_in_its_columns);
  return g_test_run();
}
