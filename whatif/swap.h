/* Takes a target's costs from another run. */
#pragma once

#include "whatif/outcome.h"

/* Sets the factor and the width of a swap, whose target is one of `own`'s. A span that follows the
 * number of threads says nothing of the code, so `keeps_shape` takes only the work. */
gboolean parspan_swap_measure(ParspanChange *swap, const ParspanOutcome *own,
                              const ParspanOutcome *other, bool keeps_shape, GError **error);
