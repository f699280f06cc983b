/* A word may be a shell's script, so names are looked for inside words too. */
#include "format/secrets.h"

#include <stdbool.h>
#include <string.h>

#define LONGEST_NAME 128
/* A `--key` that is shorter than this, or a path, is a field to sort by or a file. */
#define SHORTEST_KEY 16
#define DIGITS "0123456789"
#define BLANKS " \t\n"
#define QUOTES "'\""

typedef struct {
  const char *at;
  const char *end;
} Text;

typedef struct {
  char *at;
  char *end;
} Copy;

/* When a name makes its value a secret. */
typedef enum {
  NEVER,
  IF_LONG,
  IF_NO_NUMBER,
  ALWAYS,
} Secrecy;

/* Not <ctype.h>, which follows the program's locale. */
static bool is_between(char c, char first, char last) {
  return c >= first && c <= last;
}

static bool is_one_of(char c, const char *set) {
  return c && strchr(set, c);
}

static bool is_in_name(char c) {
  return is_between(c, 'a', 'z') || is_between(c, 'A', 'Z') || is_one_of(c, DIGITS "-_.");
}

static const char *skip(Text text, const char *set) {
  while (text.at < text.end && is_one_of(*text.at, set))
    text.at++;
  return text.at;
}

static const char *find(Text text, const char *set) {
  while (text.at < text.end && !is_one_of(*text.at, set))
    text.at++;
  return text.at;
}

static bool starts_with(Text text, const char *prefix) {
  return (size_t)(text.end - text.at) >= strlen(prefix) &&
         memcmp(text.at, prefix, strlen(prefix)) == 0;
}

/* "--db.apiKey" and "DB_API_KEY" both become "-db-api-key". Of a long name, only its end counts. */
static void spell(Text name, char spelling[2 * LONGEST_NAME + 2]) {
  name.at = name.end - name.at > LONGEST_NAME ? name.end - LONGEST_NAME : skip(name, "-");
  *spelling++ = '-';
  for (const char *at = name.at; at < name.end; at++) {
    bool is_capital = is_between(*at, 'A', 'Z');
    if (is_capital && at > name.at && is_between(at[-1], 'a', 'z'))
      *spelling++ = '-';
    *spelling++ = (char)(is_one_of(*at, "_.") ? '-' : is_capital ? *at - 'A' + 'a' : *at);
  }
  *spelling = '\0';
}

static bool has_end(const char *spelling, const char *const *ends) {
  for (size_t length = strlen(spelling); *ends; ends++)
    if (length >= strlen(*ends) && strcmp(spelling + length - strlen(*ends), *ends) == 0)
      return true;
  return false;
}

/* A switch or a count, as in --no-password and --max-token. */
static bool is_about_secrets(const char *spelling) {
  static const char *const starts[] = {"-no-",  "-ask-", "-show-", "-use-", "-skip-",
                                       "-max-", "-min-", "-num-",  "-n-",   NULL};
  for (const char *const *start = starts; *start; start++)
    if (strncmp(spelling, *start, strlen(*start)) == 0)
      return true;
  return strstr(spelling, "-per-") || strcmp(spelling, "-pwd") == 0;
}

static Secrecy secrecy_of(Text name) {
  static const char *const sure[] = {
      "password",   "passwd",      "passphrase",    "passcode",       "secret",     "token",
      "credential", "credentials", "authorization", "cookie",         "apikey",     "api-key",
      "accesskey",  "access-key",  "secretkey",     "secret-key",     "privatekey", "private-key",
      "auth-key",   "license-key", "account-key",   "encryption-key", NULL};
  static const char *const likely[] = {"-pass", "-pwd", "-pw", "-auth", "sshpass", NULL};
  static const char *const possible[] = {"-key", NULL};
  char spelling[2 * LONGEST_NAME + 2];
  spell(name, spelling);
  if (is_about_secrets(spelling))
    return NEVER;
  if (has_end(spelling, sure))
    return ALWAYS;
  if (has_end(spelling, likely))
    return IF_NO_NUMBER;
  return has_end(spelling, possible) ? IF_LONG : NEVER;
}

static bool is_secret(Secrecy secrecy, Text value) {
  if (secrecy == IF_LONG)
    return value.end - value.at >= SHORTEST_KEY && skip(value, "/.~") == value.at;
  if (secrecy == IF_NO_NUMBER)
    return skip(value, DIGITS) < value.end;
  return secrecy == ALWAYS && value.at < value.end;
}

/* The value of an option that stands before it. Another option is none. */
static bool is_secret_after(Text option, Text value) {
  return starts_with(option, "-") && !starts_with(value, "--") &&
         is_secret(secrecy_of(option), value);
}

/* The end of what a quote at the start holds, or NULL if it has no partner. In a script within a
 * script, both are escaped. */
static const char *skip_quoted(Text text) {
  if (starts_with(text, "\\\"")) {
    const char *partner = memmem(text.at + 2, (size_t)(text.end - text.at - 2), text.at, 2);
    return partner ? partner + 2 : NULL;
  }
  for (const char *at = text.at + 1; at < text.end; at++) {
    if (*at == *text.at)
      return at + 1;
    at += *text.at == '"' && *at == '\\' && at + 1 < text.end;
  }
  return NULL;
}

/* As a shell takes it. A later quote with no partner closes one from before. */
static Text shell_word(Text text) {
  Text rest = text;
  while (rest.at < rest.end && !is_one_of(*rest.at, BLANKS ";&|")) {
    const char *next = rest.at + 1 + (*rest.at == '\\' && rest.at + 1 < rest.end);
    if (is_one_of(*rest.at, QUOTES) || starts_with(rest, "\\\""))
      next = skip_quoted(rest);
    if (!next)
      return (Text){text.at, rest.at == text.at ? text.end : rest.at};
    rest.at = next;
  }
  return (Text){text.at, rest.at};
}

static const char *skip_separator(Text text) {
  for (text.at = skip(text, " \t"); starts_with(text, "\\\n"); text.at = skip(text, " \t"))
    text.at += 2;
  return text.at;
}

/* Where the value starts in NAME=VALUE, a header's NAME: VALUE or JSON's "NAME": VALUE; or NULL. */
static const char *skip_sign(Text rest) {
  if (starts_with(rest, "="))
    return rest.at + 1;
  if (starts_with(rest, ": ") || starts_with(rest, "\":"))
    return skip((Text){rest.at + 2, rest.end}, BLANKS);
  return NULL;
}

/* A value may have blanks if its name begins a whole argument, or follows a quote. */
static Text assigned_value(Text word, bool is_script, Text name, const char *start) {
  Text rest = {start, word.end};
  if (name.at == word.at && !is_script)
    return rest;
  if (name.at > word.at && is_one_of(name.at[-1], QUOTES) && *name.end != '"' &&
      !(start < word.end && is_one_of(*start, QUOTES)))
    return (Text){start, find(rest, (char[]){name.at[-1], '\0'})};
  return shell_word(rest);
}

static Text credentials_in(Text authority) {
  authority.end = find(authority, BLANKS "/");
  const char *sign = memrchr(authority.at, '@', (size_t)(authority.end - authority.at));
  return (Text){authority.at, sign ? sign : authority.at};
}

/* The secret that a name inside a word leads to. It is empty if there is none. */
static Text secret_after(Text word, bool is_script, Text name) {
  Text rest = {name.end, word.end};
  if (starts_with(rest, "://"))
    return credentials_in((Text){rest.at + strlen("://"), rest.end});
  Secrecy secrecy = secrecy_of(name);
  if (secrecy == NEVER)
    return (Text){0};
  const char *start = skip_sign(rest);
  if (start) {
    Text value = assigned_value(word, is_script, name, start);
    return is_secret(secrecy, value) ? value : (Text){0};
  }
  rest.at += rest.at < rest.end && is_one_of(*rest.at, QUOTES);
  Text value = shell_word((Text){skip_separator(rest), rest.end});
  return value.at > rest.at && is_secret_after(name, value) ? value : (Text){0};
}

static void put(Copy *copy, const char *start, const char *end) {
  while (start < end && copy->at < copy->end)
    *copy->at++ = *start++;
}

static void put_mask(Copy *copy) {
  static const char mask[] = PARSPAN_MASK;
  put(copy, mask, mask + strlen(mask));
}

static Text name_at(Text text) {
  Text name = {text.at, text.at};
  while (name.end < text.end && is_in_name(*name.end))
    name.end++;
  return name;
}

static void put_word(Copy *copy, Text word, bool is_script) {
  for (const char *at = word.at; at < word.end;) {
    Text name = name_at((Text){at, word.end});
    Text secret = name.end > at ? secret_after(word, is_script, name) : (Text){0};
    if (secret.at != secret.end) {
      put(copy, at, secret.at);
      put_mask(copy);
      at = secret.end;
    } else {
      const char *next = name.end > at ? name.end : at + 1;
      put(copy, at, next);
      at = next;
    }
  }
}

/* As -c and -ec do. */
static bool announces_script(Text option) {
  return starts_with(option, "-") && !starts_with(option, "--") && option.end[-1] == 'c';
}

size_t parspan_secrets_mask(const char *words, size_t length, char *masked, size_t room) {
  Copy copy = {masked, masked + room};
  Text option = {words, words};
  for (const char *at = words, *end = words + length; at < end;) {
    Text word = {at, at + strnlen(at, (size_t)(end - at))};
    bool is_value = is_secret_after(option, word);
    if (is_value)
      put_mask(&copy);
    else
      put_word(&copy, word, announces_script(option));
    option = !is_value && name_at(word).end == word.end ? word : (Text){at, at};
    at = word.end < end ? word.end + 1 : end;
    put(&copy, word.end, at);
  }
  return (size_t)(copy.at - masked);
}
