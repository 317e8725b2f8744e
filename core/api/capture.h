/* A capture is a snapshot on its way into a file. */
#pragma once

#include "core/api/output.h"
#include "core/api/section.h"
#include "core/api/snapshot.h"

enum capture_stage {
	CAPTURE_GROWING,   /* a stream: more records will follow */
	CAPTURE_SWITCHING, /* a stream ends this file, and goes on in the next */
	CAPTURE_ENDING,    /* all records are at hand; a flight's file is always at this stage */
};

struct capture {
	const struct snapshot *snapshot;
	struct section *section; /* NULL for one that was recovered after a reset */
	struct output_file file;
	enum capture_stage stage;
	u64 start_time; /* of a flight's file: its earliest track's, or later if that did not fit */
	bool is_cut_short; /* by a limit on its size */
	bool will_retry;   /* file.result is a failure, but mrec tries again */
	u64 samples, lost, throttles, trace_bytes;
};

/* Requests. They are only for the watcher. */

/* Returns the ticket of the snapshot that will answer it, or 0 if the request is missed. */
u32 flight_request(struct section *section, const struct cause *cause);
int stream_start(struct section *section, const struct cause *cause, u64 duration); /* 0: no end */
u32 stream_stop(struct section *section); /* returns its ticket, or 0 if it is not running */

/* The state of a section. These are only for the watcher too. */

bool section_is_writing(const struct section *section); /* another thread may be reading its data */
bool section_is_waiting(const struct section *section); /* for `directory`, or for a next attempt */

struct section_status {
	const char *state; /* "armed", "capturing", "saving", "waiting", "recording" or "idle" */
	u64 samples, lost; /* of the latest capture */
	u64 busy_ns;       /* how long the current write has waited for storage */
	/* For a flight. */
	u64 held_ns;   /* how much time every ring of samples covers */
	u64 paused_ns; /* how long the rings have been paused; 0 if they are running */
	u64 total_paused_ns;
	unsigned long pauses, missed;
};

void section_status(struct section *section, struct section_status *status);

/* The oldest time on the event clock that a capture of this flight section may still need. */
u64 flight_horizon(const struct section *section);

/* For the hooks that write a file. */

/* How many more bytes of records a stream's file may take. It asks storage for `wanted`. */
u64 stream_room(struct capture *capture, u64 wanted);
void stream_drain(struct capture *capture); /* writes what the data rings hold now */

/* How much the counter rose during the time that the capture covers. */
u32 capture_loss(const struct capture *capture, const struct counter *counter);

/* One line for the user: "saved PATH: cause", or why it is not saved. */
const char *capture_summary(const struct capture *capture, char *buffer, size_t size);

/* For a module that keeps captures through a reset. */

/*
 * Writes all of a flight section but its tracks, as a pipe stream in memory. The version changes
 * whenever the result would. Both are only for the watcher.
 */
void section_checkpoint(struct section *section, struct writer *writer);
u64 section_checkpoint_version(struct section *section);

/*
 * What ring_copy_newest() gives must pass through this before it is kept: see struct enricher.
 * Returns its new size. It may wait briefly, so it is not for the watcher.
 */
size_t ring_enrich_copy(const struct ring *ring, void *copy, size_t size, size_t capacity);

void capture_init(struct capture *capture, const struct snapshot *snapshot, const char *name);

/*
 * Makes one attempt to save a capture, on the saver. `write` gets an open writer of LAYOUT_ONCE,
 * and writes all up to writer_finish().
 */
int capture_save(struct capture *capture, u64 expected_size,
		 void (*write)(struct capture *capture));

/* Tells the user and the modules how saving went. Only for the watcher. */
void capture_announce(struct capture *capture);
