#pragma once

#include <glib.h>

#define PARSPAN_ERROR g_quark_from_static_string("parspan-error")

#define PARSPAN_RECORD_AGAIN "Record the program again."

typedef enum {
  PARSPAN_ERROR_FAILED,
  PARSPAN_ERROR_USAGE,
  PARSPAN_ERROR_NEWER_FORMAT,
  PARSPAN_ERROR_NOT_FOUND,     /* the program to record */
  PARSPAN_ERROR_NOT_EXECUTABLE /* likewise */
} ParspanErrorCode;

/* Sets `error` and gives FALSE. */
#define parspan_fail(error, code, ...) (g_set_error(error, PARSPAN_ERROR, code, __VA_ARGS__), FALSE)
