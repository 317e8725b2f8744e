/* A section's tracks: how they are added, frozen, and made ready for a file. */
#include "core/api/clock.h"
#include "core/api/memory.h"
#include "core/kernel/channel/internal.h"
#include "core/lifecycle/internal.h"

/* So much is kept in RAM, so that a record that fires a trigger takes no page fault. */
#define PUSH_AHEAD (2 * KIB)

#define MAX_JITTER  (5 * NS_PER_MS) /* a nested record may be this much out of order */
#define MAX_OVERRUN NS_PER_S        /* and the copy may come this long after the window's end */

struct channel *section_add_track(struct section *section, const char *name,
				  const struct target *target, size_t ring_bytes)
{
	struct channel *track = channel_new(name, target, ring_bytes);

	if (track) {
		track->section = section;
		track->overwrite = section->mode == MODE_FLIGHT;
	}
	return track;
}

struct channel *section_add_own_track(struct section *section, const char *name, size_t ring_bytes)
{
	static pid_t anybody = -1;
	static struct target one_ring = {.threads = &anybody, .max_threads = 1, .per_thread = true};
	struct channel *track = section_add_track(section, name, &one_ring, ring_bytes);

	if (track)
		track->is_software = true;
	return track;
}

/* An overwrite ring fills from its end, and its copy from its start. */
static void expect_more(const struct channel *track)
{
	const struct ring *ring = track->rings;
	size_t size = MIN(ring->filled + PUSH_AHEAD, ring->size);

	plan_expect(ring->data + ring->size - size, size);
	plan_expect(track->copy_space, size);
}

bool track_push(struct channel *track, const struct perf_event_header *record)
{
	bool is_taken = !track->is_enabled || track->is_paused || ring_push(track->rings, record);

	if (track->overwrite)
		expect_more(track);
	return is_taken;
}

int tracks_plan(struct section *section, struct snapshot *snapshot)
{
	u32 count = 0;

	for_each_channel_of(channel, section) {
		size_t size = channel_ring_count(channel) * rings_copy_space(channel);

		channel->copy_space = channel->is_software ? plan_reserve(channel->purpose, size)
							   : plan_alloc("frozen copies", size);
		if (!channel->copy_space)
			return -ENOMEM;
		if (channel->is_software)
			expect_more(channel);
		count += channel_ring_count(channel);
	}
	snapshot->tracks = arena_alloc(count * sizeof(*snapshot->tracks));
	return snapshot->tracks ? 0 : -ENOMEM;
}

static void touch_ring(const struct ring *ring)
{
	for (u32 at = 0; at < ring->size; at += page_size())
		(void)*(volatile const u8 *)(ring->data + at);
}

void tracks_touch_rings(const struct section *section)
{
	for_each_channel_of(channel, section)
		for_each_ring(ring, channel)
			if (!channel->is_software)
				touch_ring(ring);
}

void tracks_pause(struct section *section, bool pause)
{
	for_each_channel_of(channel, section)
		channel_pause(channel, pause);
}

/* Restarts may push an id out of its table before the file is written, which perf would refuse. */
static void replace_closed_ids(struct track *track)
{
	const struct event *event = NULL;
	u64 last_id = 0;

	for_each_record(record, track->records, track->size) {
		u64 *id = (u64 *)record +
			  (record->type == PERF_RECORD_SAMPLE ? 1 : record->size / sizeof(u64) - 1);

		if (*id != last_id)
			event = channel_event_by_id(track->ring->channel, last_id = *id);
		if (event)
			*id = event->ids->id;
		else
			((struct perf_event_header *)record)->type = PERF_RECORD_FILLER;
	}
}

static void limit_track(struct track *track, u64 time, const char *limit)
{
	if (time > track->complete_from) {
		track->complete_from = time;
		track->limit = limit;
	}
}

static u64 start_of(const struct ring *ring, u64 now, u64 clock_offset)
{
	u64 enabled_at = ring->channel->enabled_at;

	return enabled_at ? MAX(enabled_at, ring->mapped_at) + clock_offset : now;
}

static u64 start_of_window(const struct snapshot *snapshot, const struct channel *channel)
{
	return channel_is_sched(channel) ? snapshot->sched_start_time : snapshot->start_time;
}

static void freeze_ring(struct track *track, struct ring *ring, u8 *space,
			const struct snapshot *snapshot)
{
	/* The files of `mrec record` follow each other; a black box's may overlap. */
	u32 from = settings->is_resident ? 0 : ring->copied_to;

	ring->copied_to = from;
	*track = (struct track){.ring = ring,
				.records = space,
				.size = (u32)ring_copy_newest(ring, &ring->copied_to, space,
							      rings_freeze_size(ring->channel)),
				.complete_from = start_of_window(snapshot, ring->channel),
				.limit = "none"};
	/* The head counts down by all the bytes that are written. */
	track->has_wrapped = track->size != from - ring->copied_to;
	limit_track(track, start_of(ring, snapshot->end_time, snapshot->clock_offset), "start");
	limit_track(track, snapshot->clock_stepped_at, "clock");
	if (ring->channel->target->is_dynamic && !ring->channel->aux_bytes)
		replace_closed_ids(track);
}

void tracks_freeze(struct section *section, struct snapshot *snapshot)
{
	snapshot->nr_tracks = 0;
	for_each_channel_of(channel, section) {
		u8 *space = channel->copy_space;

		for_each_ring(ring, channel) {
			freeze_ring(&snapshot->tracks[snapshot->nr_tracks++], ring, space,
				    snapshot);
			space += rings_copy_space(channel);
		}
	}
}

static u64 time_of(const struct track *track, const struct perf_event_header *record)
{
	return record_origin(record, track->ring->channel->sample_cpu).time;
}

struct iovec track_since(const struct track *track, u64 time)
{
	for_each_record(record, track->records, track->size)
		if (time_of(track, record) >= time)
			return (struct iovec){(void *)record,
					      track->records + track->size - (const u8 *)record};
	return (struct iovec){track->records, 0};
}

/* The records are still newest first. After a step back, older ones bear later times. */
static void drop_before_step(struct track *track, const struct snapshot *snapshot)
{
	u64 newer = snapshot->end_time + MAX_OVERRUN;

	for_each_record(record, track->records, track->size) {
		u64 time = time_of(track, record);

		if (time < snapshot->clock_stepped_at || time > newer + MAX_JITTER) {
			track->size = (u32)((const u8 *)record - track->records);
			track->has_wrapped = false;
			return;
		}
		newer = time;
	}
}

static void put_in_order(struct track *track, const struct snapshot *snapshot)
{
	if (IS_ENABLED(CONFIG_CLOCK_STEPS) && snapshot->clock_stepped_at)
		drop_before_step(track, snapshot);
	records_reverse(track->records, track->size);
	if (track->has_wrapped)
		limit_track(track,
			    track->size ? time_of(track, (const void *)track->records)
					: snapshot->end_time,
			    "ring");
}

/* The kernel counts what a paused ring drops, however long before the window that was. */
static void drop_lost_records(struct track *track)
{
	for_each_record(record, track->records, track->size)
		if (record->type == PERF_RECORD_LOST)
			((struct perf_event_header *)record)->type = PERF_RECORD_FILLER;
}

/* `space` is where its copy began, before it was cut to the window. */
static void enrich_track(struct track *track, u8 *space)
{
	const struct channel *channel = track->ring->channel;

	track->records = memmove(space, track->records, track->size);
	track->size = (u32)channel->enricher->enrich(track->ring, space, track->size,
						     rings_copy_space(channel), false);
}

size_t ring_enrich_copy(const struct ring *ring, void *copy, size_t size, size_t capacity)
{
	const struct enricher *enricher = channel_enricher(ring->channel);

	if (enricher) {
		records_reverse(copy, size);
		size = enricher->enrich(ring, copy, size, capacity, true);
		records_reverse(copy, size);
	}
	return size;
}

void tracks_arrange(struct snapshot *snapshot)
{
	u64 sched_start = snapshot->sched_start_time;

	for_each_track(track, snapshot) {
		put_in_order(track, snapshot);
		if (snapshot->nr_pauses && settings->is_resident)
			drop_lost_records(track);
		if (channel_is_sched(track->ring->channel) && track->has_wrapped)
			sched_start = MAX(sched_start, track->complete_from);
	}
	for_each_track(track, snapshot) {
		bool is_sched = channel_is_sched(track->ring->channel);
		u8 *space = track->records;
		struct iovec window =
			track_since(track, is_sched ? sched_start : snapshot->start_time);

		if (is_sched)
			limit_track(track, sched_start, "ring");
		track->complete_from = MIN(track->complete_from, snapshot->end_time);
		track->records = window.iov_base;
		track->size = (u32)window.iov_len;
		if (channel_enricher(track->ring->channel))
			enrich_track(track, space);
	}
}

struct reach {
	u64 oldest, enough;
};

static bool note_time(const struct record_origin *origin, void *context)
{
	struct reach *reach = context;

	reach->oldest = origin->time;
	return reach->oldest > reach->enough;
}

/* The walk is long, so it ends at the first record that is old enough. */
static u64 oldest_in(const struct ring *ring, u64 now, u64 enough)
{
	struct reach reach = {now, enough};

	ring_walk_origins(ring, note_time, &reach);
	return MIN(reach.oldest, now);
}

u64 tracks_oldest_time(const struct section *section, u64 now, u64 since)
{
	u64 oldest = now;

	for_each_channel_of(channel, section) {
		for_each_ring(ring, channel) {
			u64 time = oldest_in(ring, now, since);

			if (time <= since)
				return since;
			oldest = MIN(oldest, time);
		}
	}
	return oldest;
}

/* Where the copy is smaller than the ring, this takes the records to have come evenly. */
static u64 copied_since(const struct ring *ring, u64 now)
{
	u32 written = MIN(-ring_head(ring), ring->size), copied = rings_freeze_size(ring->channel);
	u64 oldest;

	if (written < copied)
		return start_of(ring, now, event_clock_from(0));
	oldest = oldest_in(ring, now, 0);
	if (HAS_PARTIAL_COPIES)
		oldest += (now - oldest) / written * (written - copied);
	return oldest;
}

u64 tracks_complete_since(const struct section *section, u64 now)
{
	u64 since = event_clock_last_step();

	for_each_ring(ring, section->samples) {
		u64 time = copied_since(ring, now);

		since = MAX(since, time);
	}
	return since ? MIN(since, now) : event_clock_from(recorder.armed_at);
}
