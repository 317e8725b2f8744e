/* Overwriting would destroy side band, so for flights the watcher folds it into one table. */
#include <fcntl.h>

#include "core/api/clock.h"
#include "core/api/memory.h"
#include "drivers/record/sideband/table.h"

#define MIN_BETWEEN_PRUNINGS 512
#define LONG_NAP             (20 * NS_PER_MS)
#define SHORT_NAP            (5 * NS_PER_MS)
#define RECORD_BYTES         128 /* on average */
#define STORM_MEMORY         (60 * NS_PER_S)
#define HOTPLUG_GAP          (NS_PER_S + NS_PER_S / 10) /* core looks at the CPUs once a second */
#define HORIZON_STEPS        4
#define ENTRIES_AHEAD        384 /* a freeze may still find so many in each CPU's ring */
#define FILES_AHEAD          (2 * KIB)

static struct table table;
static u32 until_pruning, files_before_pruning;
static u64 version;
static struct counter *lost, *forgotten;

static int proc_fd = -1; /* while a scan goes on */
static struct timer scan_timer;
static const struct channel *everything; /* the one that watches whole CPUs, if any */
static u32 known_ids;
static u64 gap_start; /* of the last time that a CPU was not watched; 0 in the first scan */

static struct timer nap_timer;
static u64 last_news;
static u32 nr_new_records;
static bool has_napped; /* before that, nothing tells how fast records come */
static u64 wary_until;  /* until then, a long nap might let the rings overflow */

static void on_record(struct ring *ring, const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_LOST) {
		counter_add(lost, ((const struct perf_record_lost *)record)->lost);
		table.has_gaps = true;
	} else if (!table_add(&table, record, record_name(record),
			      record_origin(record, false).time)) {
		counter_add(lost, 1);
	}
	until_pruning -= !!until_pruning;
	nr_new_records++;
	/* The watcher reads the clock by renaming itself; that is no news. */
	version += record->type != PERF_RECORD_EXIT &&
		   (record->type != PERF_RECORD_COMM ||
		    ((const struct perf_record_comm *)record)->tid != (u32)recorder.pid);
}

static bool is_crowded(void)
{
	return table.count > table.capacity / 4 * 3 ||
	       table.files.used > table.files.capacity / 4 * 3;
}

static void plan_next_pruning(void)
{
	until_pruning = MIN(MAX(table.count / 2, MIN_BETWEEN_PRUNINGS), table.capacity / 8);
	files_before_pruning = table.files.used + table.files.capacity / 8;
}

static void expect_table(const struct table *placed)
{
	size_t count = MIN(table.count + ENTRIES_AHEAD * (u32)cpu_count(), table.capacity);

	plan_expect(placed->entries, count * sizeof(struct entry));
	plan_expect(placed->files.bytes, table.files.used + FILES_AHEAD);
}

/* The table and its frozen copies take RAM only as far as the table has grown. */
static void expect_freeze(void)
{
	expect_table(&table);
	for_each_section(section)
		if (section->mode == MODE_FLIGHT)
			expect_table(section_data(section, &table, 0));
}

/* Only after all rings were read: an older record may wait in another. */
static void prune_if_due(void)
{
	u64 now, horizon;

	expect_freeze();
	if (until_pruning && table.files.used < files_before_pruning)
		return;
	horizon = now = event_clock_now();
	for_each_section(section)
		if (section->mode == MODE_FLIGHT)
			horizon = MIN(horizon, flight_horizon(section));
	table_note_vanished(&table, now);
	table_prune(&table, horizon);
	if (is_crowded())
		counter_add(forgotten, 1);
	for (int step = 0; step < HORIZON_STEPS && is_crowded(); step++) {
		horizon += (now - horizon) / 2;
		table_prune(&table, horizon);
	}
	plan_next_pruning();
}

static void read_rings(void)
{
	for_each_channel(channel)
		if (channel->on_record == on_record)
			channel_read(channel);
}

static void end_nap(struct timer *timer)
{
	for_each_ring(ring, everything)
		watch_set(&ring->watch, EPOLLIN | EPOLLET);
	read_rings();
}

/*
 * Each record wakes the watcher, so that a container's files can be read in time. While records
 * keep coming it reads them in batches instead: long ones, unless a recent batch took much of a
 * ring.
 */
static void nap_if_busy(const struct channel *channel)
{
	u64 now = monotonic_ns();
	bool is_busy = now - last_news < 2 * LONG_NAP;
	size_t bytes = nr_new_records * RECORD_BYTES;

	if (bytes > channel->ring_bytes / 3)
		wary_until = now + STORM_MEMORY;
	if (is_busy) {
		bool is_calm = has_napped && bytes < channel->ring_bytes / 6 && now > wary_until;

		for_each_ring(ring, channel)
			watch_remove(&ring->watch);
		nap_timer.expired = end_nap;
		timer_after(&nap_timer, is_calm ? LONG_NAP : SHORT_NAP);
	}
	has_napped = is_busy;
	last_news = now;
}

static void after_reading(struct channel *channel)
{
	if (IS_ENABLED(CONFIG_SIDEBAND_AT_ONCE) && nr_new_records && channel == everything)
		nap_if_busy(channel);
	nr_new_records = 0;
	prune_if_due();
	checks_start();
}

int table_plan(struct table *placed, const char *purpose, size_t size)
{
	size_t files_size = ROUND_UP(size / 4, page_size());

	placed->files.bytes = plan_reserve(purpose, files_size);
	placed->files.capacity = (u32)files_size;
	placed->entries = plan_reserve(purpose, size - files_size);
	placed->capacity = (u32)((size - files_size) / sizeof(struct entry));
	return placed->files.bytes && placed->entries ? 0 : -ENOMEM;
}

static int add_channel(const struct target *target)
{
	struct channel *channel = tracker_channel_new(target);

	if (!channel)
		return -ENOMEM;
	if (memory_for_tables() < 4 * MIB)
		channel->ring_bytes = MIN(channel->ring_bytes, 32 * KIB);
	channel->on_record = on_record;
	channel->on_readable = after_reading;
	channel->wakeup_bytes = IS_ENABLED(CONFIG_SIDEBAND_AT_ONCE) ? 1 : 0;
	if (!channel->target->max_threads)
		everything = channel;
	return 0;
}

static int prepare(void)
{
	bool wants_everything = false, has_flight = false;
	size_t table_size = settings->is_resident
				    ? MIN(MAX(memory_for_tables() / 16, 96 * KIB), 8 * MIB)
				    : 8 * MIB;

	for_each_section(section) {
		struct table *frozen;

		if (section->mode != MODE_FLIGHT)
			continue;
		frozen = section_data(section, &table, sizeof(*frozen));
		if (!frozen || table_plan(frozen, "frozen side band", table_size))
			return -ENOMEM;
		has_flight = true;
		wants_everything |= !section->target.max_threads || section->target.is_dynamic ||
				    section->sched;
	}
	if (!has_flight)
		return 0;
	for_each_section(section)
		if (section->mode == MODE_FLIGHT && !wants_everything &&
		    add_channel(&section->target))
			return -ENOMEM;
	lost = counter_new("side_band_lost", SIDE_BAND_LOST);
	forgotten =
		counter_new("side_band_forgotten",
			    "times that exited processes were forgotten early (raise `memory`)");
	if (!lost || !forgotten || (wants_everything && add_channel(target_everything())))
		return -ENOMEM;
	if (checks_prepare(&table, &version) || table_plan(&table, "side band", table_size))
		return -ENOMEM;
	plan_next_pruning();
	return 0;
}

/*
 * A fork replaces all that came before it, so what /proc says must follow the fork. A task that a
 * later scan finds for the first time was born in the gap.
 */
static u64 time_of_finding(const struct perf_record_comm *task)
{
	if (!gap_start)
		return table_time_of_birth(&table, task->pid, task->tid);
	return MAX(gap_start, table_last_time(&table, task->pid, task->tid));
}

static void add_found(const struct perf_event_header *record, const char *name, void *context)
{
	/* The parent may be gone before the scan finds it. */
	if (record->type == PERF_RECORD_COMM)
		read_rings();
	if (gap_start && table_knows(&table, record, name))
		return;
	version++;
	if (!table_add(&table, record, name, time_of_finding((const void *)record)))
		counter_add(lost, 1);
}

static void continue_scan(struct timer *timer)
{
	int result = proc_scan_next(proc_fd, add_found, NULL);

	expect_freeze();
	checks_start();
	if (!result) {
		timer_after(timer, 0);
		return;
	}
	/* If /proc is not mounted yet, each capture will look there again. */
	table.has_gaps |= result != -EEND || !table.count;
	timer_cancel(timer);
	sys_close(&proc_fd);
}

static void scan_everything(void)
{
	sys_close(&proc_fd);
	proc_fd = sys_open("/proc", O_RDONLY | O_DIRECTORY);
	scan_timer.expired = continue_scan;
	timer_after(&scan_timer, 0);
}

/* No record told of what happened on a CPU between its return and now. */
static void scan_after_gap(struct timer *timer)
{
	if (!everything || !tracker_was_reopened(everything, &known_ids))
		return;

	u64 now = event_clock_now();

	gap_start = now - MIN(now - 1, HOTPLUG_GAP);
	scan_everything();
}

static void catch_up(void)
{
	scan_after_gap(NULL);
	while (proc_fd >= 0)
		continue_scan(&scan_timer);
	read_rings();
}

const struct table *side_band_table(void)
{
	catch_up();
	return &table;
}

static void armed(void)
{
	static struct timer timer = {.expired = scan_after_gap};

	/* Core looks at the CPUs at the same moments, so this costs no wake-up. */
	if (everything && cpu_count() > 1)
		timer_every(&timer, NS_PER_S);
	if (table.entries)
		checks_start();
}

static int begin_scan(void)
{
	for_each_channel(channel) {
		if (channel->on_record == on_record && channel->target->max_threads) {
			proc_scan(channel->target, add_found, NULL);
		} else if (channel->on_record == on_record) {
			tracker_was_reopened(channel, &known_ids);
			scan_everything();
		}
	}
	/*
	 * Reading all of /proc takes far longer than arming, so it goes on between triggers. But
	 * not at a real-time priority, where it would hold up the board's own work.
	 */
	if (!settings->is_resident || settings->priority)
		catch_up();
	return 0;
}

static void freeze(struct section *section, const struct snapshot *snapshot)
{
	struct table *frozen = section_data(section, &table, 0);

	catch_up();
	frozen->count = table.count;
	frozen->files.used = table.files.used;
	frozen->has_gaps = table.has_gaps;
	memcpy(frozen->entries, table.entries, table.count * sizeof(struct entry));
	memcpy(frozen->files.buckets, table.files.buckets, sizeof(table.files.buckets));
	memcpy(frozen->files.bytes, table.files.bytes, table.files.used);
}

static u64 expected_bytes(struct capture *capture)
{
	return table_select(section_data(capture->section, &table, 0), capture);
}

static void put_tasks(struct capture *capture)
{
	struct table *frozen = section_data(capture->section, &table, 0);

	if (frozen)
		table_write(frozen, capture);
}

static void describe(struct capture *capture)
{
	const struct table *frozen = section_data(capture->section, &table, 0);

	if (!frozen || !writer_begin_feature(&capture->file.writer, HEADER_BUILD_ID))
		return;
	kernel_put_build_ids(capture);
	table_put_build_ids(frozen, &capture->file.writer);
	writer_end_feature(&capture->file.writer);
}

static u64 checkpoint_version(struct section *section)
{
	catch_up();
	return version;
}

static void describe_checkpoint(struct section *section, struct writer *writer)
{
	if (writer_begin_feature(writer, HEADER_BUILD_ID)) {
		kernel_put_own_build_ids(writer);
		writer_end_feature(writer);
	}
}

static void put_all_tasks(struct section *section, struct writer *writer)
{
	table_write_all(&table, writer);
}

/* perf would otherwise sort a task's name and mappings after its samples. */
static void follow_clock(s64 step)
{
	if (!IS_ENABLED(CONFIG_CLOCK_STEPS) || step >= 0)
		return;
	read_rings();
	for (struct entry *entry = table.entries; entry < table.entries + table.count; entry++)
		if (entry->time)
			entry->time -= MIN(entry->time - 1, (u64)-step);
	version++;
}

REGISTER(module, flight_side_band) = {.prepare = prepare, .start = begin_scan, .armed = armed};

REGISTER(file_hooks, flight_side_band) = {
	.expected_bytes = expected_bytes,
	.begin_records = put_tasks,
	.describe = describe,
};

REGISTER(flight_hooks, flight_side_band) = {.freeze = freeze};

REGISTER_CHECKPOINT_HOOKS(flight_side_band) = {
	.version = checkpoint_version,
	.describe = describe_checkpoint,
	.add_records = put_all_tasks,
};

REGISTER(clock_hooks, flight_side_band) = {.stepped = follow_clock};
