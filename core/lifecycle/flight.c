/*
 * The watcher's side of a flight section. A snapshot collects causes until `after` has passed, is
 * frozen into the section's one copy, and is saved from there. While the copy is in use, the next
 * snapshot is held in the rings, which are paused for it. docs/architecture.md draws the states.
 */
#include "core/api/clock.h"
#include "core/api/memory.h"
#include "core/api/module.h"
#include "core/api/save.h"
#include "core/base/internal.h"
#include "core/kernel/event/internal.h"
#include "core/lifecycle/internal.h"

enum phase {
	PHASE_ARMED,
	PHASE_COLLECTING,
	PHASE_PAUSED
};

struct flight {
	struct section *section;
	enum phase phase;
	struct timer after_timer;
	struct snapshot next;   /* while collecting or paused */
	struct snapshot queued; /* people who ask during a pause are served after it */

	struct snapshot frozen; /* while save.is_active */
	struct capture capture;
	struct save save;
	bool is_arranged;

	struct pause pauses[MAX_PAUSES]; /* the latest, oldest first; monotonic */
	u32 nr_pauses;
	u64 paused_at, total_paused_ns; /* monotonic */
	unsigned long total_pauses, missed;

	/* Each of these needs a capture of its own. The oldest is first. */
	u32 nr_waiting;
	struct cause waiting[];
};

static void remember_pause(struct flight *flight, struct pause pause)
{
	struct pause *pauses = flight->pauses;

	/* The two oldest become one, so that no paused time is ever called covered. */
	if (flight->nr_pauses == MAX_PAUSES) {
		pauses[1].from = pauses[0].from;
		memmove(pauses, pauses + 1, --flight->nr_pauses * sizeof(*pauses));
	}
	pauses[flight->nr_pauses++] = pause;
}

static void end_pause(struct flight *flight)
{
	struct pause pause = {flight->paused_at, monotonic_ns()};

	tracks_pause(flight->section, false);
	remember_pause(flight, pause);
	flight->total_paused_ns += pause.to - pause.from;
}

static struct pause pause_at(const struct flight *flight, u32 index, u64 clock_offset)
{
	return (struct pause){flight->pauses[index].from + clock_offset,
			      flight->pauses[index].to + clock_offset};
}

static void note_pauses(const struct flight *flight, struct snapshot *snapshot)
{
	for (u32 i = 0; i < flight->nr_pauses; i++) {
		struct pause pause = pause_at(flight, i, snapshot->clock_offset);

		if (pause.to > snapshot->sched_start_time)
			snapshot->pauses[snapshot->nr_pauses++] = pause;
	}
}

static void freeze(struct flight *flight)
{
	struct section *section = flight->section;
	struct snapshot *frozen = &flight->frozen;

	flight->next.tracks = frozen->tracks;
	*frozen = flight->next;
	tracks_freeze(section, frozen);
	hooks_call(flight_hooks, freeze, section, frozen);
	if (flight->phase == PHASE_PAUSED)
		end_pause(flight);
	else
		snapshot_count_losses(frozen, section->config.before);
	hooks_call(flight_hooks, resume, section);
	frozen->frozen_at = monotonic_ns();
	note_pauses(flight, frozen);
	flight->phase = PHASE_ARMED;
	flight->is_arranged = false;
	capture_init(&flight->capture, frozen, section->name);
	flight->capture.section = section;
	flight->capture.start_time = frozen->sched_start_time;
	save_start(&flight->save);
}

/* Only the switch that began a wait has its stack, so scheduling goes back to before the stall. */
static void set_window_start(struct flight *flight)
{
	const struct incident *incident = &flight->next.causes->incident;
	u64 fired = incident->end, before = flight->section->config.before;
	bool has_stall = flight->section->sched && incident->start;
	u64 stall = has_stall ? less_or_zero(fired, incident->start) : 0;

	flight->next.start_time = less_or_zero(fired, before);
	flight->next.sched_start_time = less_or_zero(fired, MAX(before, stall + stall / 2));
}

static void end_collecting(struct timer *timer)
{
	struct flight *flight = container_of(timer, struct flight, after_timer);
	struct section *section = flight->section;
	struct snapshot *next = &flight->next;

	timer_cancel(timer);
	hooks_call(flight_hooks, pause, section);
	next->clock_stepped_at = event_clock_last_step();
	next->clock_offset = event_clock_from(0);
	next->end_time = monotonic_ns() + next->clock_offset;
	if (IS_ENABLED(CONFIG_CLOCK_STEPS) && next->clock_stepped_at) {
		snapshot_follow_clock(next);
		set_window_start(flight);
	}
	if (!flight->save.is_active) {
		freeze(flight);
		return;
	}
	tracks_pause(section, true);
	snapshot_count_losses(next, section->config.before);
	flight->phase = PHASE_PAUSED;
	flight->paused_at = next->end_time - next->clock_offset;
	flight->total_pauses++;
}

static void begin_collecting(struct flight *flight, u64 duration)
{
	set_window_start(flight);
	flight->phase = PHASE_COLLECTING;
	if (duration && !recorder.is_stopping)
		timer_after(&flight->after_timer, duration);
	else
		end_collecting(&flight->after_timer);
}

bool flight_would_include(const struct section *section, u64 time)
{
	const struct flight *flight = section->flight;

	return flight->phase == PHASE_COLLECTING ||
	       (flight->phase == PHASE_PAUSED && time <= flight->next.end_time);
}

bool flight_has_room_for_cause(const struct section *section)
{
	return section->flight->phase == PHASE_ARMED ||
	       section->flight->next.nr_causes < MAX_CAUSES;
}

static u32 request_during_pause(struct flight *flight, const struct cause *cause)
{
	/* A pause that waits only for the saver ends soon, and a person can wait for that. */
	if (!cause->is_automatic && !flight->save.is_waiting) {
		if (flight->queued.ticket)
			snapshot_add_cause(&flight->queued, cause);
		else
			snapshot_init(&flight->queued, cause);
		return flight->queued.ticket;
	}
	flight->missed++;
	if (!flight->next.missed++)
		notice("%s missed %s: it records nothing until one of its two captures is saved",
		       flight->section->name, cause->source);
	return 0;
}

u32 flight_request(struct section *section, const struct cause *cause)
{
	struct flight *flight = section->flight;

	if (flight_would_include(section, cause->incident.end)) {
		snapshot_add_cause(&flight->next, cause);
	} else if (flight->phase == PHASE_PAUSED) {
		return request_during_pause(flight, cause);
	} else {
		snapshot_init(&flight->next, cause);
		begin_collecting(flight, flight->section->config.after);
	}
	return flight->next.ticket;
}

static void hurry_saver_if_needed(void)
{
	bool is_needed = false;

	for_each_section(section)
		is_needed |= section->flight && section->flight->nr_waiting;
	store_release(&saver_is_hurried, is_needed);
}

/* The rings keep recording during a save. They are paused only if storage may take long to come. */
static void serve_waiting(struct flight *flight)
{
	if (!IS_ENABLED(CONFIG_CAPTURE_QUEUE) || !flight->nr_waiting)
		return;
	if (flight->phase == PHASE_ARMED && (!flight->save.is_active || flight->save.is_waiting)) {
		u64 end = flight->waiting->monotonic + flight->section->config.after;
		u64 now = monotonic_ns();

		snapshot_init(&flight->next, flight->waiting);
		memmove(flight->waiting, flight->waiting + 1,
			--flight->nr_waiting * sizeof(struct cause));
		begin_collecting(flight, end - MIN(end, now));
	}
	hurry_saver_if_needed();
}

bool flight_enqueue(struct section *section, const struct cause *cause)
{
	struct flight *flight = section->flight;

	if (flight_would_include(section, cause->incident.end))
		snapshot_add_cause(&flight->next, cause);
	if (flight->nr_waiting == MAX_QUEUED_CAUSES) {
		flight->missed++;
		return false;
	}
	flight->waiting[flight->nr_waiting++] = *cause;
	serve_waiting(flight);
	return true;
}

static int attempt_save(struct save *save)
{
	struct flight *flight = container_of(save, struct flight, save);

	/* This is left to the saver, to keep the freeze short. */
	if (!flight->is_arranged) {
		tracks_arrange(&flight->frozen);
		snapshot_reword(&flight->frozen);
		flight->is_arranged = true;
	}
	return flight_write(&flight->capture);
}

static void announce(struct save *save)
{
	struct capture *capture = &container_of(save, struct flight, save)->capture;

	capture->will_retry = save->is_waiting;
	capture_announce(capture);
}

static void postpone(struct save *save)
{
	announce(save);
	serve_waiting(container_of(save, struct flight, save));
}

static void end_saving(struct save *save)
{
	struct flight *flight = container_of(save, struct flight, save);

	announce(save);
	if (flight->phase == PHASE_PAUSED)
		freeze(flight);
	if (flight->queued.ticket) {
		flight->next = flight->queued;
		flight->queued.ticket = 0;
		begin_collecting(flight, flight->section->config.after);
	}
	serve_waiting(flight);
	recorder_section_idle(flight->section);
}

bool flight_finish(struct section *section)
{
	struct flight *flight = section->flight;

	flight->save.is_final = true;
	if (flight->phase == PHASE_COLLECTING)
		end_collecting(&flight->after_timer);
	return !flight->save.is_active;
}

u64 flight_horizon(const struct section *section)
{
	const struct flight *flight = section->flight;
	u64 now = event_clock_now();
	/* A trigger may tell of a moment that is a little past. */
	u64 start = flight->phase == PHASE_ARMED ? now - MIN(now, section->config.before + NS_PER_S)
						 : flight->next.sched_start_time;
	u64 horizon = tracks_oldest_time(section, now, start);

	/* A process that died must keep its mappings, however little the rings still hold. */
	if (IS_ENABLED(CONFIG_CAPTURE_QUEUE) && flight->phase != PHASE_ARMED)
		horizon = MIN(horizon, flight->next.causes->incident.end);
	if (IS_ENABLED(CONFIG_CAPTURE_QUEUE) && flight->nr_waiting)
		horizon = MIN(horizon, flight->waiting->incident.end);
	return horizon;
}

static u64 held_time(const struct flight *flight)
{
	u64 until = flight->phase == PHASE_PAUSED ? flight->next.end_time : event_clock_now();
	u64 since = tracks_complete_since(flight->section, until), held = until - MIN(until, since);

	for (u32 i = 0; i < flight->nr_pauses; i++) {
		struct pause pause = pause_at(flight, i, event_clock_from(0));

		if (pause.to > since)
			held -= MIN(held, pause.to - MAX(pause.from, since));
	}
	return held;
}

static const char *state_of(const struct flight *flight)
{
	if (flight->phase == PHASE_COLLECTING)
		return "capturing";
	if (!flight->save.is_active)
		return "armed";
	return flight->save.is_waiting ? "waiting" : "saving";
}

const struct capture *flight_status(struct section *section, struct section_status *status)
{
	const struct flight *flight = section->flight;

	status->state = state_of(flight);
	status->held_ns = held_time(flight);
	if (flight->phase == PHASE_PAUSED)
		status->paused_ns = MAX(monotonic_ns() - flight->paused_at, 1);
	status->total_paused_ns = flight->total_paused_ns + status->paused_ns;
	status->pauses = flight->total_pauses;
	status->missed = flight->missed;
	return &flight->capture;
}

int flight_plan(struct section *section)
{
	size_t places = IS_ENABLED(CONFIG_CAPTURE_QUEUE) ? MAX_QUEUED_CAUSES : 0;
	struct flight *flight = arena_alloc(sizeof(*flight) + places * sizeof(struct cause));

	if (!flight)
		return -ENOMEM;
	/* The copy leaves out what two records in progress could have overwritten. */
	for (struct event *event = NULL; (event = section_next_event(section, event));)
		if (!event->is_synthetic &&
		    event->channel->ring_bytes < 4 * event_sample_size(event))
			return refuse("rings of %s are too small for samples of %s: enlarge them",
				      SIZE_TEXT(event->channel->ring_bytes),
				      SIZE_TEXT(event_sample_size(event)));
	section->flight = flight;
	flight->section = section;
	flight->after_timer.expired = end_collecting;
	flight->save = (struct save){.attempt = attempt_save,
				     .postponed = postpone,
				     .ended = end_saving,
				     .is_final = !settings->output->may_come_later};
	counters_remember(section->config.before + section->config.after);
	return tracks_plan(section, &flight->frozen);
}

bool section_is_writing(const struct section *section)
{
	return section->flight ? section->flight->save.is_active : section->stream->is_running;
}

bool section_is_waiting(const struct section *section)
{
	return section->flight ? section->flight->save.is_waiting
			       : load_acquire(&section->stream->is_waiting);
}
