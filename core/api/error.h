/*
 * A function that fails words the failure where the context is known, and returns a negative
 * code. The words wait in a buffer of the thread until an entry point prints error_text().
 * Arguments may include error_text() itself.
 */
#pragma once

#include "core/api/base.h"

#define EUSAGE    4000 /* wrong usage or configuration: exit status 2 */
#define ERROR_MAX 480

int refuse(const char *format, ...) PRINTF(1);               /* returns -EUSAGE */
int fail(int code, const char *format, ...) PRINTF(2);       /* returns code, a negative errno */
int fail_errno(int code, const char *format, ...) PRINTF(2); /* the same, adding ": strerror" */
const char *error_text(void);

/* "mrec: ..." on stderr, from any thread. Once armed, it is dropped rather than waited for. */
void warn(const char *format, ...) PRINTF(1);

/* The same, and on the console too. Watcher only. */
void notice(const char *format, ...) PRINTF(1);

/*
 * Refuses a name whose module is configured out, naming its Kconfig symbol; returns 0 for other
 * names. The "Provides:" lines of Kconfig help texts list them as KIND:NAME, where KIND is
 * command, verb, option (a long name or a letter), trigger, call-graph or pmu.
 */
int refuse_if_configured_out(const char *kind, const char *name);

/*
 * A count of something dropped or missed. Those above zero show in `status`, in a capture's notes
 * and after `mrec record`, as "N MEANING". A key asked for twice gives the same counter.
 */
struct counter {
	struct counter *next;
	const char *key;     /* for JSON: "marks_dropped" */
	const char *meaning; /* "marks dropped in a flood" */
	unsigned long value;
};

extern struct counter *counters;
struct counter *counter_new(const char *key, const char *meaning); /* NULL: out of memory */
void counter_add(struct counter *counter, unsigned long amount);   /* from any thread */
