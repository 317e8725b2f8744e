/*
 * Decodes the scheduler's tracepoints by the formats in the file. Of a tracepoint that was recorded
 * twice, only one copy is decoded. Select WAITS in Kconfig.
 */
#pragma once

#include "core/api/waits.h"

enum sched_type {
	SCHED_SWITCH,
	SCHED_WAKING,
	SCHED_BIRTH,
	SCHED_MIGRATION,
	SCHED_PRIORITY,
	SCHED_WAKEUP, /* stands in for SCHED_WAKING in a file without that */
	SCHED_NONE
};

/* The words make it quick to copy and to compare. */
union comm {
	char text[COMM_SIZE];
	u64 words[2];
};

struct sched_task {
	u32 tid;
	int16_t priority;
	union comm name;
};

struct sched_event {
	enum sched_type type;
	struct sched_task task;     /* that gets the CPU, is woken, or is moved */
	struct sched_task previous; /* that leaves the CPU; otherwise only the current tid */
	enum thread_state state;    /* of `previous` after a switch */
	bool has_exited, in_hard_irq, in_softirq;
	u32 cpu; /* where `task` will run */
};

#define SCHED_FIELDS 9

struct sched_source {
	const struct event *event;
	enum sched_type type;
	struct trace_field fields[SCHED_FIELDS];
};

struct decoder {
	struct sched_source sources[SCHED_NONE]; /* that of the switches is the first */
	u32 nr_sources;
	u32 types; /* a bit for each that the file has */
	u64 asleep_bits, blocked_bits, idle_bits, dead_bits;
};

void decoder_init(struct decoder *decoder, const struct reader *reader);
void decode_sched(const struct decoder *decoder, const struct sample *sample,
		  struct sched_event *event);
