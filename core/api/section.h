/* A section is one recording: a [section] of mrec.conf, or all of `mrec record`. */
#pragma once

#include <time.h>

#include "core/api/channel.h"

#define MAX_SECTIONS     16
#define SECTION_NAME_MAX 31

struct trigger;

enum section_mode {
	MODE_FLIGHT,
	MODE_STREAM
};

struct section {
	struct section *next;
	const char *name;
	unsigned index;
	unsigned line; /* in mrec.conf, or 0 */
	enum section_mode mode;
	struct target target;
	struct channel *samples; /* holds the events that the user named */
	struct trigger *triggers;

	/* What was asked for; 0 where nothing was. */
	u64 freq, period;
	enum call_graph call_graph;
	u32 stack_size; /* for dwarf */
	u16 max_stack;
	size_t ring_bytes, aux_bytes; /* -m DATA,AUX */
	bool sample_cpu, switch_events, no_inherit;
	bool cpus_typed, all_cpus;
	u64 delay;
	u64 before, after, holdoff; /* flight */
	u64 duration;               /* stream */
	bool start_at_boot;
	const char *pids, *tids;
	u64 max_size, switch_size; /* of the records in a file of `mrec record` */

	/* Set by modules while planning. */
	bool takes_snapshots;     /* SIGUSR2 calls stream_snapshot() for this stream */
	bool output_is_directory; /* `mrec record` writes OUTPUT/data, as perf does for --kcore */

	/* For `status`. */
	unsigned long captures, failures;

	u64 held_off_until;       /* monotonic */
	struct event *last_named; /* the first event of the last -e */
	struct timer delay_timer;
	struct section_data *module_data;
	struct flight *flight;
	struct stream *stream;
};

/* The settings outside any section. */
struct recorder {
	bool is_resident; /* `mrec -c`, not `mrec record` */
	bool is_checking; /* --check: nothing will be started */
	bool is_armed, is_stopping;
	bool output_is_pipe;
	const char *config_path, *config_text;
	const char *directory;
	u64 memory, storage;
	bool use_clockid;
	clockid_t clockid;
	int policy, priority;    /* SCHED_*, and its level; 0: normal */
	struct cpu_set affinity; /* empty: any CPU */
	u64 armed_at;            /* monotonic */
	u64 cpu_when_armed;      /* the CPU time that starting took */
	pid_t pid;
	u64 planned_memory; /* while armed */
	unsigned line;      /* of mrec.conf, which a failure names; hooks may set it */
	struct section *sections;
};

extern struct recorder recorder;

#define for_each_section(entry)                                                                    \
	for (struct section *entry = recorder.sections; (entry); (entry) = (entry)->next)

struct section *section_find(const char *name);
bool section_samples_kernel(const struct section *section);

/*
 * A module's own state for a section, under the address of something of the module's. The first
 * call, before the seal, allocates it; with a size of 0 it only looks, and may give NULL.
 */
void *section_data(struct section *section, const void *key, size_t size);

/* For a dynamic target. Watcher. Attaching gives -EEXIST, -ESRCH, or -ENOSPC with no free slot. */
int section_attach(struct section *section, pid_t tid);
void section_detach(struct section *section, pid_t tid);

/* The events of all its channels, as its captures list them: `samples` first. */
struct event *section_next_event(const struct section *section, const struct event *after);
