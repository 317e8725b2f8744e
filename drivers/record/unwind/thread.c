/* The unwinder's thread. It runs at the ordinary priority, and no thread depends on it for long. */
#include <fcntl.h>
#include <unistd.h>

#include "core/api/clock.h"
#include "core/api/memory.h"
#include "drivers/keep/guard/max_cpu.h"
#include "drivers/record/unwind/live.h"

#define MAX_DEPTH  256
#define IDLE_MS    500      /* then a few copies are unwound while their process is still there */
#define CLOCK_STEP NS_PER_S /* no record is this much out of order for another reason */

#define PREFETCH_BYTES KIB
#define CACHE_LINE     64

#define LIMIT_INTERVAL      (50 * NS_PER_MS) /* reading the CPU time takes a system call */
#define CAPTURE_PATIENCE    (3 * NS_PER_S)
#define CHECKPOINT_PATIENCE (50 * NS_PER_MS)
#define LOOK_AGAIN_US       500

static struct worker *worker;
static int poll_fd, wake_fds[2];
static u8 *scratch; /* for a record that wraps */
static size_t scratch_size;
static bool has_clock_stepped;
static bool is_waiting_in_vain[2]; /* by is_checkpoint; until the next pass */

/* Returns the length of the user's call chain, with its mark if it is cut. */
static u32 find_chain(const struct pair *pair, const struct sample *sample, u64 *chain)
{
	u32 wanted = pair->plain->attr.sample_max_stack;
	struct unwind_result result = {0, UNWIND_NO_COPY};

	if (!sample_register(sample, user_registers()->pc, chain))
		return 0;
	if ((s32)sample->pid > 0 && sample->pid != (u32)recorder.pid)
		result =
			mappings_unwind(sample, chain, wanted ? MIN(wanted, MAX_DEPTH) : MAX_DEPTH);
	result.depth = MAX(result.depth, 1);
	chain[result.depth] = result.end;
	return result.depth + (result.end != UNWIND_WHOLE);
}

/* The copy's size comes before it. Unless that is 0, the size of its valid part follows it. */
static const u8 *end_of_copy(const struct sample *sample)
{
	u64 room = ((const u64 *)sample->stack)[-1];

	return sample->stack + (room ? room + sizeof(u64) : 0);
}

static void store_stack(struct store *store, const struct pair *pair, const struct sample *sample)
{
	u64 words[MAX_STORED / sizeof(u64)], chain[MAX_DEPTH + 1], sp = 0, pc = 0;
	struct sample_start *start = (void *)words;
	const u8 *rest = end_of_copy(sample);
	size_t dropped = rest - (const u8 *)sample->registers;
	u32 depth = find_chain(pair, sample, chain);

	if (pair->is_exact && depth) {
		sample_register(sample, user_registers()->sp, &sp);
		sample_register(sample, user_registers()->pc, &pc);
		*start = *(const struct sample_start *)sample->record;
		start->header.size = (u16)(sizeof(*start) + depth * sizeof(u64));
		start->ip = place_of(sp, pc);
		memcpy(start + 1, chain, depth * sizeof(u64));
	} else if (!pair->is_exact &&
		   sample->record->size - dropped + depth * sizeof(u64) <= sizeof(words)) {
		sample_rewrite(words, sample, rest, chain, depth);
	} else {
		return;
	}
	start->id = pair->index;
	if (sample->time + CLOCK_STEP < store->last_time) {
		has_clock_stepped = true;
		store_clear(store);
	}
	store->last_time = sample->time;
	store_add(store, words);
}

static const struct perf_event_header *first_record(const struct iovec spans[2])
{
	const struct perf_event_header *record = spans[0].iov_base;

	if (record->size <= spans[0].iov_len)
		return record;
	if (record->size > scratch_size)
		return NULL;
	memcpy(scratch, record, spans[0].iov_len);
	memcpy(scratch + spans[0].iov_len, spans[1].iov_base, record->size - spans[0].iov_len);
	return (const void *)scratch;
}

/*
 * The copies are in no cache by now. This asks for what most stacks need: the record's start, with
 * the innermost frames, and its end, which says how much of the copy is valid.
 */
static void prefetch(const struct ring *ring, size_t start, size_t size)
{
	for (size_t at = start; at < start + MIN(size, PREFETCH_BYTES); at += CACHE_LINE)
		__builtin_prefetch(ring->data + (at & (ring->size - 1)));
	__builtin_prefetch(ring->data + ((start + size - 1) & (ring->size - 1)));
}

/* Side band is read after the look at the ring, so that it has all that those copies need. */
static void unwind_ring(struct ring *ring, struct store *store)
{
	struct iovec spans[2];
	size_t left = ring_peek(ring, spans);

	mappings_update();
	while (left) {
		size_t size = ((const struct perf_event_header *)spans[0].iov_base)->size;

		/* The next record is likely to be as long as this one. */
		if (left > size)
			prefetch(ring, (const u8 *)spans[0].iov_base - ring->data + size, size);

		const struct perf_event_header *record = first_record(spans);
		struct sample sample;
		const struct pair *pair =
			record ? pair_decode(ring->channel, record, &sample) : NULL;

		if (pair)
			store_stack(store, pair, &sample);
		left -= size;
		ring_consume(ring, size);
		ring_peek(ring, spans);
	}
}

/* Past `max-cpu` it sleeps. Its rings then fill, and the kernel stops copying stacks as well. */
static void keep_to_limit(void)
{
	static u64 last_time, last_used;
	static s64 credit;
	u64 now = monotonic_ns();

	if (now - last_time < LIMIT_INTERVAL)
		return;

	u64 used = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	u32 share = max_cpu_spare();

	credit += (s64)(MIN(now - last_time, MAX_CPU_WINDOW) * share / WHOLE_CPU);
	credit = MIN(credit, (s64)(MAX_CPU_WINDOW * share / WHOLE_CPU)) - (s64)(used - last_used);
	last_time = now;
	last_used = used;
	if (credit >= 0)
		return;

	u64 rest = MIN((u64)-credit * WHOLE_CPU / share, MAX_CPU_WINDOW);

	store_release(&is_waiting_in_vain[false], rest > CAPTURE_PATIENCE / 4);
	usleep((u32)(rest / NS_PER_US));
}

static int run(struct job *job)
{
	struct epoll_event ready[16];

	for (;;) {
		int count = epoll_wait(poll_fd, ready, ARRAY_SIZE(ready), IDLE_MS);

		while (count-- > 0)
			if (ready[count].data.ptr)
				sys_read(wake_fds[0], scratch, KIB);
		for (struct live_track *live = live_tracks; live; live = live->next)
			for_each_ring(ring, live->enricher.source)
				unwind_ring(ring, &live->stores[ring->index]);
		mappings_rest(has_clock_stepped);
		has_clock_stepped = false;
		store_release(&is_waiting_in_vain[false], false);
		store_release(&is_waiting_in_vain[true], false);
		if (IS_ENABLED(CONFIG_MAX_CPU) && settings->is_resident)
			keep_to_limit();
	}
	return 0;
}

/* A stream would rather lose callers than samples. */
static bool is_nearly_full(const struct ring *ring)
{
	struct iovec spans[2];

	return !ring->channel->overwrite && ring_peek(ring, spans) > ring->size / 4 * 3;
}

void thread_catch_up(const struct ring *ring, u64 time, bool is_checkpoint)
{
	struct live_track *live =
		container_of(ring->channel->enricher, struct live_track, enricher);
	const struct ring *copies = &live->enricher.source->rings[ring->index];
	u64 deadline = monotonic_ns() + (is_checkpoint ? CHECKPOINT_PATIENCE : CAPTURE_PATIENCE);
	struct iovec spans[2];

	while (load_acquire(&copies->page) && ring_peek(copies, spans) &&
	       store_newest_time(&live->stores[ring->index]) <= time &&
	       !load_acquire(&is_waiting_in_vain[is_checkpoint]) && !is_nearly_full(ring)) {
		sys_write_all(wake_fds[1], "", 1);
		usleep(LOOK_AGAIN_US);
		if (monotonic_ns() > deadline)
			store_release(&is_waiting_in_vain[is_checkpoint], true);
	}
}

int thread_plan(size_t longest_record)
{
	struct epoll_event wanted = {.events = EPOLLIN, .data.ptr = wake_fds};

	scratch_size = longest_record;
	worker = worker_new("mrec-unwind", WORKER_NORMAL);
	scratch = plan_reserve("unwinder", scratch_size);
	if (!worker || !scratch)
		return -ENOMEM;
	poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (poll_fd < 0 || pipe2(wake_fds, O_CLOEXEC | O_NONBLOCK) ||
	    epoll_ctl(poll_fd, EPOLL_CTL_ADD, wake_fds[0], &wanted))
		return fail_errno(-errno, "cannot set up the thread that unwinds");
	return poll_fd;
}

void thread_start(void)
{
	static struct job job = {.run = run};

	if (worker)
		job_submit(worker, &job);
}
