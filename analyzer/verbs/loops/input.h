/* Gives a second run the standard input that the first one read from a pipe. */
#pragma once

#include <glib.h>

typedef struct {
  GPid relay; /* 0: the input is no pipe, and is left alone */
  int copy;
} ParspanInput;

gboolean parspan_input_keep(ParspanInput *input, GError **error);
/* Standard input becomes the copy, at its start. */
void parspan_input_rewind(ParspanInput *input);
