#include "profile/progress.h"

static ParspanProgressListener the_listener;

void parspan_progress_listen(ParspanProgressListener listener) {
  the_listener = listener;
}

void parspan_progress_report(const char *step, double fraction) {
  if (the_listener)
    the_listener(step, fraction);
}
