/* A result as one self-contained page: its JSON document, and the script and style that show it. */
#pragma once

/* Takes `document`. `command` is what was profiled, or NULL. */
char *parspan_html_wrap(char *document, char *const *command);
