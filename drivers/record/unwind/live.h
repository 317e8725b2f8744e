/*
 * call-graph = unwind. A ring of stack copies overflows within milliseconds when the unwinder gets
 * no CPU. So each event is opened twice. The plain event writes small samples, with the kernel's
 * stack and the user's sp and pc, to the section's track as usual. Its twin writes copies of the
 * stack to a ring of its own, from which a thread unwinds them into a store. On its way into a file
 * each plain sample is joined with its twin's result, or goes without. No copy leaves that ring.
 */
#pragma once

#include "drivers/record/sideband/unwind.h"

#define MAX_STORED (4 * KIB) /* the longest record in a store */

struct pair {
	struct pair *next;
	struct event *plain, *twin;
	u32 index; /* in its track */
	/*
	 * If both record every hit, as of a tracepoint, the twin's callers are added to the plain
	 * sample of the same hit. Two timers or counters drift apart, and their stacks may differ.
	 * There the twin's whole sample takes the place of the plain one of the same period.
	 */
	bool is_exact;
	u64 latest; /* how much later than the plain sample its twin may come: half a period */
	struct trace_field prev_state; /* its size is 0 unless only blocking switches are copied */
};

/* The bits of prev_state for a thread that sleeps or is stopped, in every kernel. */
#define BLOCKING_STATES 0xf

/*
 * The newest results for one ring. One thread adds to it and never waits; any other may read it. A
 * record starts like a sample, but its id is the index of its pair. For an exact pair, its ip is
 * place_of() the sample, and only the user's call chain follows.
 */
struct store {
	u8 *bytes;
	struct store_slot {
		u32 position; /* of a record */
		u32 claim;    /* stands for the plain sample that was joined with it, or is 0 */
	} * slots;
	u32 size, nr_slots; /* powers of two */
	u32 count;          /* of the records so far */
	u32 next;           /* the position for the next one */
	u32 head;           /* no byte from here on has been written yet */
	u64 last_time;      /* of the newest record; only for the thread that adds */
};

struct live_track {
	struct live_track *next;
	struct enricher enricher;
	struct channel *track;
	struct pair *pairs;
	u32 store_size;       /* in sixteenths of the track's enricher_base_size() */
	struct store *stores; /* by the index of the ring */
};

/* plan.c */
extern struct live_track *live_tracks;
extern struct counter *stacks_lost;

/* `channel` is the track or its source. Gives NULL for a record that is no sample of a pair. */
const struct pair *pair_decode(const struct channel *channel,
			       const struct perf_event_header *record, struct sample *sample);

/* store.c */
int store_plan(struct store *store, size_t size); /* a power of two; the index adds an eighth */
void store_add(struct store *store, const void *record);
void store_clear(struct store *store);
u64 store_newest_time(const struct store *store); /* 0 if it is empty */

/* Copies the twin of a plain sample, if there is one. It finds the same one when asked again. */
bool store_claim(struct store *store, const struct pair *pair, const struct sample *sample,
		 u64 place, u64 twin[MAX_STORED / sizeof(u64)]);

/* join.c */
static inline u64 place_of(u64 sp, u64 pc)
{
	return sp * 0x9e3779b97f4a7c15ULL + pc;
}

/*
 * Writes a sample with a user call chain in place of its registers and stack, which end at `rest`.
 * `out` may overlap the sample, if the result ends no later than the sample does.
 */
size_t sample_rewrite(void *out, const struct sample *sample, const void *rest, const u64 *chain,
		      u32 depth);
size_t join_records(const struct ring *ring, void *records, size_t size, size_t capacity,
		    bool is_checkpoint);

/* thread.c */
int thread_plan(size_t longest_record); /* returns the thread's epoll */
void thread_start(void);

/* Waits, for a bounded time, until the copies for this ring are unwound up to `time`. */
void thread_catch_up(const struct ring *ring, u64 time, bool is_checkpoint);

/* mappings.c. After planning, these are only for the thread. */
int mappings_plan(int poll_fd);
void mappings_update(void); /* reads side band */
struct unwind_result mappings_unwind(const struct sample *sample, u64 *addresses, u32 capacity);
void mappings_rest(bool are_stale); /* once no copy is waiting */
