/* How far the analysis is with a long step, for whoever shows that to the user. */
#pragma once

/* `step` is a literal, such as "Analysing". A fraction of 1 ends it. */
typedef void (*ParspanProgressListener)(const char *step, double fraction);

/* A process has at most one listener, and analyses on one thread. */
void parspan_progress_listen(ParspanProgressListener listener);
void parspan_progress_report(const char *step, double fraction);
