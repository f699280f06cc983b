/* Figures, and text that stays safe and in its columns whatever the user's names hold. */
#include "script.h"

#include "profiles/document.h"
#include "render/json.h"
#include "render/render.h"

#include <string.h>

/* A figure lives only to the end of its expression, so GLib's macros cannot take its text. */
#define assert_figure(call, expected)                                                              \
  G_STMT_START {                                                                                   \
    ParspanFigure figure = call;                                                                   \
    g_assert_cmpstr(figure.text, ==, expected);                                                    \
  }                                                                                                \
  G_STMT_END

static void assert_taken(char *text, const char *expected) {
  g_assert_cmpstr(text, ==, expected);
  g_free(text);
}

static void test_times(void) {
  assert_figure(parspan_figure_time(0), "0");
  assert_figure(parspan_figure_time(999), "999 ns");
  assert_figure(parspan_figure_time(1000), "1.00 us");
  assert_figure(parspan_figure_time(9996), "10.0 us");
  assert_figure(parspan_figure_time(99960), "100 us");
  assert_figure(parspan_figure_time(999600), "1.00 ms");
  assert_figure(parspan_figure_time(81200 * US), "81.2 ms");
  assert_figure(parspan_figure_time(UINT64_MAX), "18,446,744,074 s");
}

static void test_numbers(void) {
  assert_figure(parspan_figure_count(100), "100");
  assert_figure(parspan_figure_count(UINT64_MAX), "18,446,744,073,709,551,615");
  g_assert_cmpuint(parspan_whole(2.5), ==, 3);
  g_assert_cmpuint(parspan_whole(-2.5), ==, 0);
  g_assert_cmpuint(parspan_whole(4e19), ==, UINT64_C(9000000000000000000));
  assert_figure(parspan_figure_ratio(2.718), "2.72");
  assert_figure(parspan_figure_ratio(1203.6), "1,204");
  assert_figure(parspan_figure_percent(0), "0%");
  assert_figure(parspan_figure_percent(0.012), "1.2%");
  assert_figure(parspan_figure_percent(0.0996), "10%");
  assert_figure(parspan_figure_percent(1), "100%");
}

static void test_printable(void) {
  assert_taken(parspan_text_printable("a\033[2J\n\302\233é\xff"), "a?[2J??é\ufffd");
}

static void test_reordering_controls(void) {
  static const gunichar controls[] = {0x85,   0x9b,   0x61c,  0x200e, 0x200f, 0x2028,
                                      0x2029, 0x202a, 0x202b, 0x202c, 0x202d, 0x202e,
                                      0x2066, 0x2067, 0x2068, 0x2069};
  for (size_t i = 0; i < G_N_ELEMENTS(controls); i++) {
    g_autofree char *text = g_ucs4_to_utf8((gunichar[]){'\n', controls[i]}, 2, NULL, NULL, NULL);
    g_autofree char *escaped = g_strdup_printf("\n\\u%04x", controls[i]);
    assert_taken(parspan_text_printable(text), "??");
    assert_taken(parspan_text_clean(text, PARSPAN_CONTROLS_REPLACED), "\n?");
    assert_taken(parspan_text_clean(text, PARSPAN_CONTROLS_ESCAPED), escaped);
  }
  const char *spelling = "\u05d0\u0645\u200c\u200d\u202f";
  assert_taken(parspan_text_printable(spelling), spelling);
}

static void test_fit(void) {
  assert_taken(parspan_text_fit("abcdefghi", 9), "abcdefghi");
  assert_taken(parspan_text_fit("abcdefghij", 9), "abc...hij");
  assert_taken(parspan_text_fit("一二三四五", 9), "一...五");
}

static void test_wrap(void) {
  g_autofree char *word = g_strnfill(PARSPAN_COLUMNS - 4, 'x');
  g_autofree char *paragraph = g_strdup_printf("a %s b %s1234", word, word);
  g_autofree char *expected = g_strdup_printf("- a %s\n  b\n  %s12\n  34\n", word, word);
  GString *out = g_string_new("- ");
  parspan_text_flow(out, out->len, paragraph);
  g_string_append_c(out, '\n');
  assert_taken(g_string_free(out, FALSE), expected);
}

static void test_command(void) {
  char *words[] = {"./a.out", "-n=3", "", "a b", "it's", "$HOME", NULL};
  assert_taken(parspan_text_command(words), "./a.out -n=3 '' 'a b' 'it'\\''s' '$HOME'");
  assert_taken(parspan_text_command(NULL), "");
}

static void test_csv(void) {
  static const char *const cells[] = {"a", NULL, "a,b", "a\"b", "a\nb", "=1+1", " =1", "\xff"};
  GString *out = g_string_new(NULL);
  for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
    parspan_csv_text(out, cells[i], ',');
  assert_taken(g_string_free(out, FALSE), "a,,\"a,b\",\"a\"\"b\",\"a\nb\",'=1+1,' =1,\ufffd,");
}

/* JSON-GLib's parser accepts raw control bytes, which others refuse. */
static JsonNode *parse_strictly(const char *text) {
  for (const char *at = text; *at; at++)
    g_assert_true((unsigned char)*at >= ' ' || *at == '\n');
  g_autoptr(GError) error = NULL;
  JsonNode *root = json_from_string(text, &error);
  g_assert_no_error(error);
  return root;
}

static void test_json_bytes(void) {
  for (int byte = 1; byte < 256; byte++) {
    char text[] = {(char)byte, 0};
    g_autoptr(ParspanDocument) items = parspan_document_new("test/1", NULL);
    parspan_put_text(items, "text", text);
    g_autofree char *document = parspan_document_to_json(items);
    g_autoptr(JsonNode) root = parse_strictly(document);
    const char *expected = byte == 0x1f ? "?" : text;
    g_assert_cmpstr(json_object_get_string_member(json_node_get_object(root), "text"), ==,
                    byte < 0x80 ? expected : "\ufffd");
  }
}

static void test_json_numbers(void) {
  JsonBuilder *json = parspan_json_begin();
  parspan_json_count(json, "huge", UINT64_MAX);
  parspan_json_text(json, "unknown", NULL);
  g_autofree char *document = parspan_json_end(json, true);
  g_autoptr(JsonNode) root = parse_strictly(document);
  g_assert_cmpint(json_object_get_int_member(json_node_get_object(root), "huge"), ==, INT64_MAX);
  g_assert_true(json_object_get_null_member(json_node_get_object(root), "unknown"));
}

static void test_report_with_hostile_names(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  g_autofree char *long_name = g_strnfill(300, 'n');
  g_autofree char *file = g_strconcat("\033[31m\xff\",\n", long_name, ".c", NULL);
  script_add_site(script, 100, PARSPAN_SITE_TASK, file, UINT32_MAX);
  EMIT(script->main, 1 * MS, SPAWN, 100);
  EMIT(script->main, 0, BEGIN_LAST);
  EMIT(script->main, 9 * MS, END);
  EMIT(script->main, 2 * MS, END);
  g_autoptr(ParspanReport) report = script_report(script);

  g_autoptr(ParspanDocument) document = parspan_report_document(report, true);
  g_autofree char *text = parspan_document_to_text(document, false, true);
  g_assert_true(g_utf8_validate(text, -1, NULL));
  g_assert_null(strchr(text, '\033'));
  g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
  for (char **line = lines; *line; line++)
    g_assert_cmpint(g_utf8_strlen(*line, -1), <=, PARSPAN_COLUMNS);
  g_autofree char *json = parspan_document_to_json(document);
  g_autoptr(JsonNode) root = parse_strictly(json);
  g_assert_cmpint(json_object_get_int_member(json_node_get_object(root), "span_ns"), ==, 10 * MS);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/figures/times", test_times);
  g_test_add_func("/figures/numbers", test_numbers);
  g_test_add_func("/text/printable", test_printable);
  g_test_add_func("/text/reordering-controls", test_reordering_controls);
  g_test_add_func("/text/fit", test_fit);
  g_test_add_func("/text/wrap", test_wrap);
  g_test_add_func("/text/command", test_command);
  g_test_add_func("/csv/cells", test_csv);
  g_test_add_func("/json/bytes", test_json_bytes);
  g_test_add_func("/json/numbers", test_json_numbers);
  g_test_add_func("/report/hostile-names", test_report_with_hostile_names);
  return g_test_run();
}
