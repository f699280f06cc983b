#include "whatif/machine.h"

#define TRIAD_SOURCE                                                                               \
  "# Bandwidth: STREAM triad on cores 0 to n-1, by the University of Bristol\n"                    \
  "# (github.com/UoB-HPC/pmbs26-vera-artifact, BSD-3).\n"
#define LINE_SOURCE(processor)                                                                     \
  "# Moving a line: " processor ", from github.com/nviennot/core-to-core-latency (MIT).\n"
#define FORK_JOIN                                                                                  \
  "# Fork and join: libgomp on a Threadripper 7995WX, from\n"                                      \
  "# github.com/facebookincubator/dispenso (MIT).\n"                                               \
  "fork_join_us = 1:0.83, 2:1.47, 6:1.45, 8:2.51, 16:4.24, 32:7.45, 64:12.5, 96:17.6\n"

const ParspanKnownMachine parspan_known_machines[] = {
    {.name = PARSPAN_DEFAULT_MACHINE,
     .summary = "a server with 64 cores and one memory domain",
     .text = "# No real machine: round figures that lie among those of the other descriptions.\n"
             "cores = 64\ndomains = 1\nl2_mib = 1\nl3_mib = 128\nl3_cores = 64\n"
             "triad_gb_per_s = 1:25, 2:49, 4:90, 8:150, 16:230, 32:330, 64:400\n"
             "line_ns = 2:40, 64:70\n" FORK_JOIN},
    {.name = "grace-72",
     .summary = "NVIDIA Grace, 72 Neoverse V2 cores",
     .text = "# The sizes of the caches are assumed.\n"
             "cores = 72\ndomains = 1\nl2_mib = 1\nl3_mib = 117\nl3_cores = 72\n" TRIAD_SOURCE
             "triad_gb_per_s = 1:29.4, 2:57.6, 4:111.4, 8:205.9, 16:332.7, 32:462.3, 48:473.7, "
             "64:465.3, 72:455.6\n" LINE_SOURCE("Graviton 3") "line_ns = 2:46\n" FORK_JOIN},
    {.name = "xeon-6975p-96",
     .summary = "Intel Xeon 6975P-C, 96 cores in 3 domains",
     .text = "# The size of the L2 is assumed.\n"
             "cores = 96\ndomains = 3\nl2_mib = 2\nl3_mib = 160\nl3_cores = 32\n" TRIAD_SOURCE
             "triad_gb_per_s = 1:18.8, 2:36.6, 4:67.2, 8:111.1, 16:173.0, 32:175.4, 48:266.9, "
             "64:359.8, 96:553.6\n" LINE_SOURCE("Ice Lake") "line_ns = 2:51\n" FORK_JOIN},
    {.name = "epyc-9r45-96",
     .summary = "AMD EPYC 9R45, 96 Zen 5 cores in chiplets of 8",
     .text =
         "# The size of the L2 is assumed.\n"
         "cores = 96\ndomains = 1\nl2_mib = 1\nl3_mib = 32\nl3_cores = 8\n" TRIAD_SOURCE
         "triad_gb_per_s = 1:43.4, 2:48.1, 4:52.1, 8:53.8, 16:103.2, 32:175.3, 48:234.2, "
         "64:281.5, 96:328.9\n" LINE_SOURCE("Milan") "line_ns = 2:23, 8:23, 16:107\n" FORK_JOIN},
    {0},
};
