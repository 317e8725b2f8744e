/* A capture is one file in the making, and the lifecycle that leads to it. */
#pragma once

#include "core/api/error.h"
#include "core/api/section.h"
#include "core/api/sys.h"
#include "core/api/writer.h"

#define MAX_CAUSES 6

/* Why it was taken. */
struct cause {
	u64 time;           /* on the event clock */
	u64 monotonic;      /* the same moment */
	int cpu;            /* where it happened, or -1 */
	bool automatic;     /* a trigger, not a person */
	const char *source; /* the trigger as configured; or "console", "ctl", "SIGUSR2", "boot" */
	char detail[120];   /* the measured value: "NET_RX waited 12.3ms" */
};

struct capture {
	struct section *section; /* NULL for one that a module recovered */
	const char *name;        /* the section's */
	u32 ticket;
	struct cause causes[MAX_CAUSES]; /* the first began it; the others came during it */
	u32 nr_causes, causes_left_out;
	bool is_manual;           /* a person is among them */
	u64 start_time, end_time; /* flight: the window, on the event clock */
	u64 frozen_at;            /* flight: monotonic */
	u64 samples, lost, throttles, trace_bytes;

	struct writer writer;
	u8 *buffer;         /* for the writer; NULL: the saver's */
	bool is_final;      /* the last pass of a stream; always, in a file that is written once */
	bool is_last;       /* with is_final: the stream has stopped, and no next file follows */
	bool is_full;       /* a limit on its size cut it short */
	bool is_checkpoint; /* not a file: see section_checkpoint() */
	u64 size_limit;     /* admit() may lower it; the oldest samples then make way */
	u64 charge;         /* what admit() has set aside for it */
	unsigned number;
	char path[PATH_SIZE];
	u64 size;

	int result; /* once it has ended: 0, or a negative code with these words */
	char error[ERROR_MAX];
	bool is_deferred; /* it failed for now, and will be tried again */
	bool was_deferred, is_published;
};

/* Watcher only. Each request gives the ticket of the capture that will answer it. */
u32 flight_request(struct section *section, const struct cause *cause);
int stream_start(struct section *section, const struct cause *cause, u64 duration); /* 0: no end */
u32 stream_stop(struct section *section); /* gives 0 if it is not running */
struct cause cause_now(const char *source);

/* Streamer: how many more bytes of records the file may take. It tries to get `wanted`. */
u64 stream_room(struct capture *capture, u64 wanted);
void stream_drain(struct capture *capture); /* streamer: writes what the data rings hold now */

/* "saved PATH: cause", or why not. */
const char *capture_summary(const struct capture *capture, char *buffer, size_t size);

/* Watcher only. */
bool section_is_writing(const struct section *section); /* another thread is at work on it */
bool section_is_waiting(const struct section *section); /* for `directory`, or to try it again */

struct section_status {
	const char *state; /* "armed", "capturing", "saving", "waiting", "recording", "idle" */
	u64 held_ns;       /* flight: how far back the fullest ring reaches */
	u64 samples, lost;
	u64 busy_ns; /* how long storage has kept the current write waiting */
};
void section_status(struct section *section, struct section_status *status);

/* The oldest event-clock time that a capture of this flight section may yet need. Watcher. */
u64 flight_horizon(const struct section *section);

/*
 * For a checkpoint of a flight section, on the watcher: capture->writer, a pipe stream in memory,
 * gets everything but the samples. The version changes whenever that would be something else.
 */
void section_checkpoint(struct capture *capture);
u64 section_checkpoint_version(struct section *section);

/*
 * Saves a capture in `directory`, within `storage`, on the saver. `write` gets an open writer of
 * LAYOUT_ONCE and takes it as far as the features. capture->name and a cause must be set.
 * Afterwards, on the watcher, capture_announce() tells the modules.
 */
int capture_save(struct capture *capture, u64 expected_size,
		 void (*write)(struct capture *capture));
void capture_announce(struct capture *capture);
