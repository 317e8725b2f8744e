/*
 * Follows every thread through a replay, and cuts its time into steps: stretches in one state. Time
 * that the records do not cover gets no step.
 */
#pragma once

#include "core/api/cpus.h"
#include "core/api/sched_events.h"

#define DEADLINE_PRIORITY       (-1) /* of SCHED_DEADLINE */
#define FIRST_ORDINARY_PRIORITY 100
#define DEFAULT_PRIORITY        120

/* frozen.c: what mrec read from /proc at the freeze. */

#define MAX_FROZEN    96
#define OWNER_UNKNOWN NO_TASK /* it waits for a mutex that records no owner */

struct frozen_thread {
	u32 pid, tid;
	u32 owner; /* of its futex, or 0 */
	enum thread_state state;
	int16_t priority;
	u64 futex, pc;
	u64 quota, quota_period, throttled; /* of its cgroup, in nanoseconds */
	union comm name;
	char wchan[32], cgroup[40];
};

struct frozen {
	struct frozen_thread threads[MAX_FROZEN];
	u32 count;
	u64 rt_runtime, rt_period; /* nanoseconds, or 0 */
};

void frozen_read(struct frozen *frozen, const struct reader *reader);
const struct frozen_thread *frozen_find(const struct frozen *frozen, u32 tid);
bool frozen_is_deadlocked(const struct frozen *frozen, u32 tid); /* its owners form a cycle */

/* threads.c: the tables of threads and of their names. */

struct sched_thread {
	struct sched_thread *next; /* in its bucket, or among the free */
	void *token;               /* the visitor's */
	u64 since;                 /* it is in this state */
	u64 left_at;               /* its CPU, unless it has been woken since */
	u32 id; /* unlike a tid never reused, and the same in every replay; 0 in a free slot */
	u32 tid, pid;
	u32 place; /* a hash of the stack in which it waits, or 0 */
	u16 name, cpu;
	int16_t priority;
	u8 state;
	bool was_woken_early; /* before it had left the CPU */
};

struct thread_name {
	union comm comm;
	u16 next;
};

#define NO_NAME       0
#define TABLE_BUCKETS 1024

struct thread_table {
	struct sched_thread *slots, *free, *buckets[TABLE_BUCKETS];
	u32 capacity, used, live, last_id;
	struct thread_name *names;
	u16 name_buckets[TABLE_BUCKETS];
	u32 nr_names;
	bool is_full;
};

#define for_each_thread(thread, table)                                                             \
	for (struct sched_thread *thread = (table)->slots;                                         \
	     (thread) < (table)->slots + (table)->used; (thread)++)                                \
		if ((thread)->id)

bool threads_open(struct thread_table *table, struct pool *pool);
void threads_reset(struct thread_table *table); /* names stay */
struct sched_thread *threads_find(const struct thread_table *table, u32 tid);
struct sched_thread *threads_get(struct thread_table *table, u32 tid); /* NULL: idle, or full */
void threads_remove(struct thread_table *table, struct sched_thread *thread);
void threads_rename(struct thread_table *table, struct sched_thread *thread,
		    const union comm *name);
bool name_is_kernel_helper(const char *name); /* it only works on behalf of others */
bool name_is_interrupt_thread(const char *name);

/* tracker.c */

#define NO_CPU    MAX_CPUS
#define MAX_HOLES 48

struct thread_step {
	struct time_range range;
	u64 slept_at; /* the time of the switch that has its stack, or 0 */
	u32 id, tid, place;
	u32 waker; /* its id; for a wait that has not ended, that of the futex's owner */
	u16 name, waker_name;
	u16 cpu; /* for a wait, where the wake-up came from */
	int priority : 9;
	u8 state : 3, end : 2;
	bool began_earlier : 1, is_deadlocked : 1;
};

struct tracked_cpu {
	struct sched_thread *current;
	u64 switched_at, heard_at;
	u64 ticked_at; /* for evidence.c */
};

/* Each is optional. `record` comes before the steps that it ends. */
struct tracker_visitor {
	void (*record)(void *context, const struct sample *sample);
	void (*step)(void *context, struct sched_thread *thread, const struct thread_step *step);
	void (*retire)(void *context, struct sched_thread *thread); /* at its exit, or at the end */
};

struct tracker {
	struct reader *reader;
	const struct notes *notes;
	const char *track;
	struct decoder decoder;
	struct thread_table table;
	struct frozen frozen;
	struct tracked_cpu cpus[MAX_CPUS];

	/* The first replay completes these. The first hole ends where the records begin. */
	struct time_range holes[MAX_HOLES];
	u32 nr_holes;
	u64 end;
	bool has_track_notes, knows_holes;
	u8 types_seen; /* a bit for each type of event */

	const struct tracker_visitor *visitor;
	void *context;
	bool has_enough; /* the visitor may set this to end a replay early */
};

int tracker_open(struct tracker *tracker, struct reader *reader, const struct notes *notes,
		 struct pool *pool);
int tracker_replay(struct tracker *tracker, const struct tracker_visitor *visitor, void *context);

/* The same in pieces. tracker_add() returns the thread that the record takes off its CPU. */
void tracker_start(struct tracker *tracker, const struct tracker_visitor *visitor, void *context);
struct sched_thread *tracker_add(struct tracker *tracker, const struct sample *sample);
void tracker_finish(struct tracker *tracker);

/* From the start of the first hole that touches the range to the end of the last; or to == 0. */
struct time_range tracker_holes_in(const struct tracker *tracker, struct time_range range);

static inline bool state_is_wait(unsigned state)
{
	return state == STATE_WAITING || state == STATE_BLOCKED;
}

static inline const char *tracker_name(const struct tracker *tracker, u32 name)
{
	return tracker->table.names[name].comm.text;
}

u64 overlap_length(struct time_range one, struct time_range other);
int fail_for_memory(const struct reader *reader);
