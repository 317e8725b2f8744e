/*
 * Explains where a thread's time went, from the scheduler's tracepoints. It takes fixed memory, and
 * time in proportion to the file. docs/why.md describes the method. Select WAITS in Kconfig.
 */
#pragma once

#include "core/api/verdict.h"

#define MAX_LINKS      8 /* threads in a chain */
#define MAX_PEERS      6
#define MAX_STAGES     8
#define TIMELINE_CELLS 60

enum thread_state {
	STATE_RUNNING,
	STATE_RUNNABLE, /* it wanted a CPU */
	STATE_WAITING,  /* interruptibly */
	STATE_BLOCKED,  /* uninterruptibly: state D */
	STATE_SLEEPING, /* only among the parts: the waits that it has in every round */
	STATE_UNKNOWN,
	STATE_UNBORN, /* only in a link: its creator had not started it yet */
	THREAD_STATES
};

/* What ended a wait. */
enum wait_end {
	ENDED_UNSEEN, /* the records do not say, or no one waker stands out */
	ENDED_BY_THREAD,
	ENDED_BY_INTERRUPT,
	NOT_ENDED,
};

/* One thread, and what it did for most of the time in question. */
struct link {
	char name[COMM_SIZE];
	u32 tid;      /* or NO_TASK */
	int priority; /* the kernel's: -1 is deadline, below 100 real-time, 120 nice 0 */
	int cpu;      /* or -1 */
	enum thread_state state;
	enum wait_end end;
	bool began_earlier; /* than the records */
	u64 time;
	const char *object; /* of a wait: "a pipe"; or "" */
	const char *wchan;  /* where /proc showed it waiting; or "" */
	struct frame *frames;
	u32 depth;
	char timeline[TIMELINE_CELLS + 1]; /* # r w D . or a blank */

	/* The analysis's own. */
	u32 id;
	u64 slept_at;
	bool is_lock, is_storage, is_fault, is_futex, is_sleep, is_child, is_network;
};

/* The time that a script waited for the programs of one name, and where that wait led. */
struct stage {
	char name[COMM_SIZE], last[COMM_SIZE];
	enum thread_state state; /* of `last` */
	u64 time, last_time;
};

#define MAX_SPANS 1024

/* When a link's thread was in its state. The spans lie within those of the link before. */
struct link_spans {
	u32 count;
	struct time_range at[MAX_SPANS]; /* they never overlap, but may be out of order */
};

struct explanation {
	struct verdict verdict;
	const char *reason; /* for this period: "since the previous mark" */
	bool is_guess; /* the trigger names a process, and this thread had its most unusual delay */
	struct time_range period, drawn;
	u64 parts[THREAD_STATES]; /* they sum to the period */
	u64 usual, usual_max;     /* of the first link in ordinary rounds; 0 without any */

	/* The thread comes first. Each further link woke the one before, or had its CPU. */
	struct link links[MAX_LINKS + 1];
	u32 nr_links;
	const struct link *culprit; /* whose stack shows the cause; or NULL */

	/* Other threads of the process that wait for a mutex without an owner. */
	struct link peers[MAX_PEERS];
	u32 nr_peers;

	struct stage stages[MAX_STAGES]; /* the longest first */
	u32 nr_stages;

	char hint[144];
	const char *track; /* that holds the scheduler's events */
	bool has_too_many_threads;
	struct names names;
#if CONFIG_WAITS_SPANS
	struct link_spans *spans; /* the caller may point this at one for each of `links`, zeroed */
#endif
};

struct question {
	const char *thread; /* a name or a tid; NULL leaves it to the trigger */
	struct time_range range;
	struct search_paths paths;
};

/* Whether the file has switches and wake-ups. waits_require() fails with the config to add. */
bool waits_in_file(const struct reader *reader);
int waits_require(const struct reader *reader);

/* Uses up the pool, into which the explanation points. It must start zeroed. */
int waits_explain(struct explanation *explanation, struct reader *reader, const struct notes *notes,
		  const struct question *question, struct pool *pool);

/* Gives only the verdict, and leaves the pool's memory zeroed for the caller. */
int waits_verdict(struct verdict *verdict, struct reader *reader, const struct notes *notes,
		  const struct question *question, struct pool pool);

/* " (rt 80)", " (nice 5)", or "" for an ordinary thread. */
#define PRIORITY_TEXT(link) priority_text((char[16]){0}, (link)->priority)
const char *priority_text(char buffer[16], int priority);

/*
 * Off-CPU time: from a thread's switch out to its next switch in, as far as the records are
 * complete. offcpu_open() replays the file once. In a replay of your own, pass every record to
 * offcpu_add(). Where that returns a place, a thread leaves its CPU: store a token for the sample's
 * stack there. The visitor gets the token back with each piece of time.
 */
struct offcpu;
typedef void offcpu_visitor(void *token, u64 ns, void *context);

int offcpu_open(struct offcpu **offcpu, struct reader *reader, const struct notes *notes,
		struct time_range range, struct pool *pool);
void offcpu_start(struct offcpu *offcpu, offcpu_visitor *visit, void *context);
void **offcpu_add(struct offcpu *offcpu, const struct sample *sample);
void offcpu_finish(struct offcpu *offcpu); /* visits the waits that have not ended */
