/*
 * A snapshot is what a capture holds: why it was taken, which time it covers, and for a flight the
 * frozen records. It is constant from the moment that the first attempt to save it begins.
 */
#pragma once

#include "core/api/counter.h"
#include "core/api/ring.h"

#define MAX_CAUSES        6
#define MAX_PAUSES        4
#define MAX_QUEUED_CAUSES 8 /* that wait for a capture of their own */

/* What a trigger has seen. A member that it does not know stays 0. */
struct incident {
	u64 start;    /* when the stall began, on the event clock */
	u64 end;      /* when it ended, or when the event came; 0 stands for now */
	u32 pid, tid; /* whom it concerns */
	bool has_cpu;
	int cpu;
	u64 value, address; /* as the kind of trigger defines them */
};

/* One request for a capture. */
struct cause {
	const char *kind;   /* a trigger's first word; or "request", "boot" or "reset" */
	const char *source; /* the trigger as configured; or "console", "ctl", "SIGUSR2", ... */
	bool is_automatic;  /* no person asked for it */
	struct incident incident;
	u64 monotonic;    /* incident.end on that clock */
	char detail[120]; /* the incident as a sentence: "NET_RX waited 12.3ms" */
	/* Optional. Rewrites `detail` on the saver, where it may read files. */
	void (*reword)(struct cause *cause);
};

/* The records of one ring, and the time in which none of them is missing. */
struct track {
	const struct ring *ring; /* where they came from */
	u8 *records;             /* oldest first */
	u32 size;
	/* No record is missing from this time to the snapshot's end_time, except during pauses. */
	u64 complete_from;
	/* Why that is later than the window's start: "ring", "start" or "clock"; else "none". */
	const char *limit;
	bool has_wrapped;
};

struct pause {
	u64 from, to;
};

struct snapshot {
	u32 ticket; /* unique in this run; matches a request to its capture */
	struct cause
		causes[MAX_CAUSES]; /* the first began it; the others came while it collected */
	u32 nr_causes, causes_left_out;
	bool is_manual; /* a person is among the causes */

	/* The rest is for flights. */
	u64 start_time, end_time; /* the window that was asked for, on the event clock */
	u64 sched_start_time; /* earlier than the window, if the trigger's stall began earlier */
	u64 clock_stepped_at; /* see event_clock_last_step() */
	u64 clock_offset;     /* from the monotonic clock to the event clock, at end_time */
	u64 frozen_at;        /* monotonic */
	struct track *tracks;
	u32 nr_tracks;
	struct pause pauses[MAX_PAUSES]; /* in which the rings took no records */
	u32 nr_pauses;
	u32 missed;               /* requests that came while the rings were paused for it */
	u32 losses[MAX_COUNTERS]; /* within the window, by a counter's index */
};

#define for_each_track(track, snapshot)                                                            \
	for (struct track *track = (snapshot)->tracks;                                             \
	     (track) != (snapshot)->tracks + (snapshot)->nr_tracks; (track)++)

/* The part of a track from a time on. */
struct iovec track_since(const struct track *track, u64 time);

/* A person's request, made now. Only for the watcher. */
struct cause cause_now(const char *source);
