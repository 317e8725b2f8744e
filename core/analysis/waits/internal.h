/*
 * An explanation has three stages, each of which replays the file. The first chooses the thread and
 * the period. The second compares the thread with its ordinary rounds, and keeps all threads' steps
 * in the period, in which the walk then finds the chain. The third fetches the stacks for that
 * chain.
 */
#pragma once

#include "core/analysis/waits/tracker.h"
#include "core/api/kwork.h"
#include "core/api/screen.h"

/* subject.c: the thread and the period. */
struct subject {
	u32 id; /* 0: there is none, and the verdict says why */
	u32 tid;
	u16 name;
	bool is_script;   /* it mostly waits for its children */
	bool is_measured; /* the trigger says that this very period was a stall */
	bool is_guess;    /* another thread of the process may have sent the mark */
};

/* rounds.c: the part of the subject's time that is to be explained. */
struct focus {
	struct time_range range;
	enum thread_state state;
	u32 place; /* of a wait */
	u64 total;
	u64 ordinary;  /* the part of `total` that an ordinary round has too; 0 if negligible */
	u64 average;   /* the same by the mean of the other rounds, in which late ones count too */
	bool is_usual; /* nothing stood out, so this is merely the largest part */
	bool has_rounds; /* to compare with */
};

/* steps.c */
struct steps {
	struct thread_step *kept; /* in the order in which they ended */
	u32 count, capacity;
	struct time_range range;
	u64 grain; /* a power of two, to which their times are rounded */
};

/* A part of a step. */
struct piece_of_step {
	struct time_range range;
	u32 id;   /* of the thread to look at in this time */
	u32 step; /* the index */
	u16 cpu;
};

#define MAX_PIECES 1024

/* Sorted by time. They never overlap. */
struct pieces {
	u32 count;
	struct piece_of_step at[MAX_PIECES];
};

/* walk.c: how the chain ends. */
#define MAX_COUNTED_RIVALS 64

struct ending {
	struct pieces pieces; /* the time in which its last thread was in its state */
	bool is_cycle;        /* the last thread waits for the mutex of one before it */
	struct link rival;    /* that had the CPU for longest; its time is 0 if none had */
	u64 rivals_time;      /* of all of them */
	u64 longest_rival;    /* the most time of any one thread */
	u32 nr_rivals;
};

/* evidence.c: what the CPU did in the time of those pieces. */
#define MAX_KEPT_SAMPLES 64
#define KEPT_FRAMES      40

struct kept_sample {
	struct frame frames[KEPT_FRAMES];
	u32 depth, tid;
	char name[COMM_SIZE];
};

/* Every `stride`-th of the samples that were seen. */
struct kept_samples {
	u32 count, nr_seen, stride;
	struct kept_sample at[MAX_KEPT_SAMPLES];
};

struct evidence {
	struct kept_samples samples;
	struct kept_samples *ordinary; /* of the last thread before the period, if focus.ordinary */
	u32 nr_commonest;              /* of the samples, in the function that was chosen last */
	bool has_sampling, cannot_unwind, is_unwound_live, has_lost_callers;
	bool was_passed_over; /* the scheduler chose a lower priority, or the idle task */

	struct link gap; /* the longest time without a timer interrupt, and the stack at its end */
	u64 irq_time;    /* of the longest handler, if the file has their tracepoints */
	char irq_name[KWORK_NAME_SIZE];
};

struct analysis {
	struct explanation *result;
	const struct question *question;
	struct subject subject;
	struct focus focus;
	struct ending ending;
	struct tracker tracker;
};

/* Each of these takes what it needs from a pool of zeroes. */
int subject_choose(struct analysis *analysis, struct pool pool);

struct rounds;
struct rounds *rounds_new(struct analysis *analysis, struct pool *pool);
void rounds_add(struct rounds *rounds, const struct thread_step *step);
bool rounds_suffice(const struct rounds *rounds);
void rounds_conclude(struct rounds *rounds); /* sets the focus, the parts and `usual` */

void steps_reset(struct steps *steps, struct time_range range);
void steps_add(struct steps *steps, const struct thread_step *step);
struct time_range steps_range_of(const struct steps *steps, const struct thread_step *step);
u32 pieces_first_after(const struct pieces *pieces, u64 time); /* the first that ends later */
u64 pieces_overlap(const struct pieces *pieces, struct time_range range, u32 cpu);

struct walk;
struct walk *walk_new(struct analysis *analysis, const struct steps *steps, struct pool *pool);
void walk_chain(struct walk *walk);
void link_describe(struct link *link, const struct tracker *tracker,
		   const struct thread_step *step);

/* awaited.c: whom a thread waited for, if it was woken several times. */
enum awaited {
	USUAL_WAKER, /* the one that ended most of the time */
	LAST_WAKER,
	UNKNOWN_WAKER
};

enum awaited awaited_find(const struct tracker *tracker, const struct steps *steps,
			  const struct pieces *pieces, u32 usual_name);

/* timeline.c */
void timelines_draw(struct link *links, u32 count, const struct steps *steps);

int evidence_gather(struct evidence **evidence, struct analysis *analysis, struct pool *pool);

/* objects.c: what a stack tells. */
void link_find_object(struct link *link, const struct frozen *frozen);
/* The interrupt handler or softirq that a stack is in; or NULL. */
const struct frame *frames_handler(const struct frame *frames, u32 depth);

/* judge.c, judge_cpu.c and sentence.c: from the chain and the evidence to the verdict. */
struct trial {
	const struct analysis *analysis;
	struct evidence *evidence;
	struct explanation *result;
	struct verdict *verdict;
	struct link *first, *last; /* of the chain */
};

void judge(struct analysis *analysis, struct evidence *evidence);
bool judge_interrupts(struct trial *trial); /* false: they are not the cause */
void judge_running(struct trial *trial);
void judge_runnable(struct trial *trial);

/*
 * function.c. Gives the link a stack with the commonest function, of any thread or `only` of such
 * threads. Returns how many samples had a function.
 */
u32 choose_stack(struct evidence *evidence, struct link *link, const struct link *only,
		 bool in_handler);
void choose_running_stack(struct trial *trial); /* for the last link, or none if it is in doubt */

void cannot_tell(struct verdict *verdict); /* begins that verdict; say why after it */
/* Begins a verdict against a link's thread and function. The sentence starts with `title`. */
void accuse(struct trial *trial, const char *kind, const char *title, const struct link *link);
/* "a waited 2s on a pipe for b, which ", up to where the last link's verb belongs. */
void say_chain(struct trial *trial);
void say_function(struct trial *trial); /* " in f", if it is known */
void say_usual(struct trial *trial);
void give_hint(struct trial *trial, const char *format, ...) PRINTF(2);
