/* Every threshold of a finding, with its reason. */
#pragma once

/* The machine that the verdict speaks of. */
#define PARSPAN_MANY_CORES 64
/* With this many times more parallelism than cores, the span costs at most a tenth. */
#define PARSPAN_AMPLE 10
/* Below this ceiling, even a second core is mostly idle. */
#define PARSPAN_SERIAL_CEILING 1.5

/* A site with less of both the work and the span moves neither by more than runs differ. */
#define PARSPAN_SITE_SHARE 0.02
/* A cause with this share of the span, the work or the run changes a figure's second digit. */
#define PARSPAN_NOTABLE_SHARE 0.10
/* A span that owes less to how this run divided its work is within the forecast's range. */
#define PARSPAN_CAPPING_SHARE 0.25
/* Loading a program and starting its threads can block for this long. */
#define PARSPAN_LEAST_BLOCKED_NS 5000000
/* In a shorter run, start-up is much of the time, and the kernel's ticks are too coarse. */
#define PARSPAN_SHORTEST_RUN_NS 20000000
/* Threads that were not followed may be serial, so less of them counts. The floor is a tick. */
#define PARSPAN_UNFOLLOWED_SHARE 0.05
#define PARSPAN_LEAST_UNFOLLOWED_NS 10000000
/* Other calls of the kernel than for memory can take nearly this share of a healthy program. */
#define PARSPAN_KERNEL_SHARE 0.30
/* A healthy run on a busy machine still reaches this share of what its threads should give. */
#define PARSPAN_POOR_EFFICIENCY 0.7
/* Threads queue at a lock well before it is always held: from about half of the time. */
#define PARSPAN_LOCK_SLACK 2

/* The slowest thread's time over the mean. Equal shares of a loop differ by less, */
#define PARSPAN_SKEW 1.15
/* and so do equal tasks, which are noisier, and shares whose samples show equal iterations. */
#define PARSPAN_TASK_SKEW 1.5
/* A dynamic schedule has costs of its own, so it is advised only from here. */
#define PARSPAN_SKEW_TO_RESCHEDULE 1.3

/* Starting a task costs a few hundred nanoseconds, so smaller ones cannot pay on any machine. */
#define PARSPAN_FINE_TASK_NS 2000
/* A steal costs some microseconds, so tasks up to this size explain time that was really lost. */
#define PARSPAN_SMALL_TASK_NS 10000
/* A barrier on many cores costs some microseconds, on each of them. */
#define PARSPAN_FINE_REGION_NS 100000
/* Waking a thread can take this long, so less work for each explains time that was really lost. */
#define PARSPAN_SMALL_SHARE_NS 50000
/* So does less work than this many times what a barrier was measured to cost. */
#define PARSPAN_WORK_PER_COST 4
/* Recording a lock and its release costs about a tenth of this. */
#define PARSPAN_FINE_LOCK_NS 600
/* Fewer tasks, barriers or locks than this cost under a few milliseconds in all. */
#define PARSPAN_MANY_TIMES 1000
/* With fewer than this, lost time is that of starting the threads, and not of the grain. */
#define PARSPAN_SEVERAL_TIMES 100
/* Among larger tasks, a strand that stands out is more likely real than an interrupt. */
#define PARSPAN_NOISY_TASK_NS 50000

/* A smaller share of the threads' time would print as none. */
#define PARSPAN_LEAST_SEVERITY 0.005
/* Well-tuned programs lose up to this share of their threads' time to one cause. */
#define PARSPAN_NOTABLE_SEVERITY 0.05
/* A process is named if a loss is this many times as severe there; ranks differ by less. */
#define PARSPAN_OUTLIER 1.5
/* A smaller gain is within the forecast's error. */
#define PARSPAN_LEAST_GAIN 1.05
/* A fix for one site gains too little of what is to be had, if that has less of its kind's loss. */
#define PARSPAN_POOLED_SHARE 0.6
/* No more of a forecast's losses are looked at. The rest are each under 1/256 of them. */
#define PARSPAN_MOST_EXPECTED 256U
/* With fewer iterations than this to a core, the last round leaves over a tenth of them idle. */
#define PARSPAN_ITERATIONS_TO_A_CORE 8
/* A task or a chunk of this length loses a few percent to being scheduled. */
#define PARSPAN_GOOD_TASK_NS 20000
/* So does each core's share of a region, on a large machine. */
#define PARSPAN_GOOD_SHARE_NS 100000
/* Gains that differ by less are alike, and the larger loss then comes first. */
#define PARSPAN_TIE 1.02
