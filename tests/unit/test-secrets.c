#include "format/secrets.h"
#include "profile/command.h"

#include <string.h>

/* Words are separated by `|`. Masking again changes nothing. */
static void check(const char *command, const char *expected) {
  g_auto(GStrv) words = g_strsplit(command, "|", -1);
  g_auto(GStrv) once = parspan_command_mask(words);
  g_auto(GStrv) twice = parspan_command_mask(once);
  g_autofree char *masked = g_strjoinv("|", once);
  g_assert_cmpstr(masked, ==, expected);
  g_assert_cmpstrv(twice, once);
}

static void test_arguments(void) {
  check("p|--password=a b|-n|5", "p|--password=***|-n|5");
  check("p|--password|a b|5", "p|--password|***|5");
  check("p|-token|-x1|--token|123", "p|-token|***|--token|***");
  check("env|API_KEY=x|PGPASSWORD=y|DB_PASS=z|p", "env|API_KEY=***|PGPASSWORD=***|DB_PASS=***|p");
  check("p|-Ddb.apiKey=x|--set=client_secret=y", "p|-Ddb.apiKey=***|--set=client_secret=***");
  check("p|--key=0123456789abcdef", "p|--key=***");
  check("p|-H|Authorization: Bearer x", "p|-H|Authorization: ***");
  check("p|{\"token\": \"a b\" }", "p|{\"token\": *** }");
}

static void test_scripts(void) {
  check("sh|-c|API_KEY=x p 5", "sh|-c|API_KEY=*** p 5");
  check("sh|-ec|p --password 'a b' 5; q -token  x&", "sh|-ec|p --password *** 5; q -token  ***&");
  check("sh|-c|p --secret=\"a\\\" b\"c\\ d 5", "sh|-c|p --secret=*** 5");
  check("sh|-c|p '--password=a b' 5", "sh|-c|p '--password=***' 5");
  check("sh|-c|p '--password' 'a b' 5", "sh|-c|p '--password' *** 5");
  check("sh|-c|ssh h 'p --token x' && q", "sh|-c|ssh h 'p --token ***' && q");
  check("sh|-c|p --token \\\n  x 5", "sh|-c|p --token \\\n  *** 5");
  check("sh|-c|ssh h \"p --token \\\"a b\\\" 5\"", "sh|-c|ssh h \"p --token *** 5\"");
  check("sh|-c|p --token 'cut of", "sh|-c|p --token ***");
}

static void test_urls(void) {
  check("p|postgres://me:a@b@host:1/db", "p|postgres://***@host:1/db");
  check("p|--from=https://x@host/a@b", "p|--from=https://***@host/a@b");
  check("p|https://host/?access_token=x&n=5", "p|https://host/?access_token=***&n=5");
}

static void test_innocent(void) {
  const char *const commands[] = {
      "p|--tokens=8|--keys|1000|--key=2|--sort-key|name|--key|/etc/ssl/server.pem",
      "p|--max-token|8|--bytes-per-token=4|--no-password|input|--password-file|name",
      "p|-pass|2|--bypass=x|--monkey=0123456789abcdef|PWD=/home",
      "p|token|input|--password|--verbose|--password=||-c",
      "sh|-c|echo token x; p --tokens 8 --secret; q http://host:80/a@b me@host",
  };
  for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
    check(commands[i], commands[i]);
}

/* Each copy is exactly as long as it claims, so that the sanitizer sees a step too far. */
static void test_any_text(void) {
  static const char *const pieces[] = {"-token", "pw", "key", "=", " ",  "'",  "\"", "\\",
                                       ":",      "/",  "@",   "x", "-c", "\n", ""};
  for (int round = 0; round < 20000; round++) {
    g_autoptr(GString) text = g_string_new("p");
    for (int count = g_test_rand_int_range(0, 12); count > 0; count--) {
      const char *piece = pieces[g_test_rand_int_range(0, G_N_ELEMENTS(pieces))];
      g_string_append_len(text, piece, (gssize)MAX(strlen(piece), 1));
    }
    g_autofree char *words = g_memdup2(text->str, text->len);
    size_t room = round % 2 ? PARSPAN_MASKED_ROOM(text->len) : text->len / 2 + 1;
    g_autofree char *masked = g_malloc(room);
    g_assert_cmpuint(parspan_secrets_mask(words, text->len, masked, room), <=, room - round % 2);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/secrets/arguments", test_arguments);
  g_test_add_func("/secrets/scripts", test_scripts);
  g_test_add_func("/secrets/urls", test_urls);
  g_test_add_func("/secrets/innocent", test_innocent);
  g_test_add_func("/secrets/any-text", test_any_text);
  return g_test_run();
}
