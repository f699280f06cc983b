/* The recorder's messages, which must harm neither the program nor its files. */
#pragma once

/* Notes which file standard error is. */
void parspan_message_init(void);
/* Writes to standard error if it is still that file, and raises no signal. Changes errno. */
__attribute__((format(printf, 1, 2))) void parspan_message_print(const char *format, ...);
/* Puts a question mark in the place of each character that a terminal would act on. */
void parspan_message_clean(char *text);
