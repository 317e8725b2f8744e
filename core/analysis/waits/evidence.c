/*
 * Fetches the stacks of the chain's waits, and watches the CPU on which the chain ends. As for all
 * stacks, one replay finds the addresses and another their names. Both end soon after the period.
 */
#include "core/analysis/waits/internal.h"

#define MAX_KERNEL_FRAMES 28
#define GAP_PERIODS       4
#define OVERRUN           (100 * NS_PER_MS) /* the sample that ends a gap may follow the period */
#define PENDING_IRQS      32
#define JUST_BEFORE       (50 * NS_PER_MS)

struct gathering {
	struct analysis *analysis;
	struct evidence *evidence;
	struct names *names;
	const struct pieces *pieces;
	const struct link *last;
	struct kwork_pairing *pairing;
	bool samples_idle, has_stacks, has_interrupts;

	/* `unwind` gives a preempted thread only its pc. Its last sample has callers. */
	bool lacks_callers;
	struct kept_sample before_preemption;

	struct link *links[MAX_LINKS + MAX_PEERS + 2];
	u32 nr_links;
	struct frame frames[MAX_LINKS + MAX_PEERS + 2][KEPT_FRAMES];
	struct stack stack;
};

/* Returns the depth. A deep kernel stack leaves room for the application's frames. */
static u32 keep_stack(struct gathering *gathering, const struct sample *sample,
		      struct frame *frames)
{
	const struct stack *stack = &gathering->stack;
	u32 depth = 0;

	stack_read(gathering->names, sample, &gathering->stack);
	gathering->evidence->cannot_unwind |= stack->end == UNWIND_NOT_BUILT;
	gathering->evidence->is_unwound_live |= is_unwound_live(&sample->event->attr);
	gathering->evidence->has_lost_callers |= stack->end == UNWIND_COPY_LOST;
	for (u32 i = 0; i < stack->depth && depth < KEPT_FRAMES; i++)
		if (!stack->frames[i].is_kernel || i < MAX_KERNEL_FRAMES)
			frames[depth++] = stack->frames[i];
	return depth;
}

static bool is_in_pieces(const struct gathering *gathering, const struct sample *sample)
{
	return pieces_overlap(gathering->pieces,
			      (struct time_range){sample->time, sample->time + 1}, sample->cpu);
}

static bool is_of_interest(const struct gathering *gathering, const struct sample *sample)
{
	for (u32 i = 0; i < gathering->nr_links; i++)
		if (gathering->links[i]->slept_at == sample->time)
			return true;
	return gathering->last->state == STATE_RUNNABLE && is_in_pieces(gathering, sample);
}

static void on_switch(struct gathering *gathering, const struct sample *sample)
{
	struct tracker *tracker = &gathering->analysis->tracker;
	int priority = gathering->last->priority;
	struct sched_event event;

	tracker->cpus[sample->cpu].switched_at = sample->time;
	if (!is_of_interest(gathering, sample))
		return;
	decode_sched(&tracker->decoder, sample, &event);
	for (u32 i = 0; i < gathering->nr_links; i++) {
		struct link *link = gathering->links[i];

		if (link->slept_at != sample->time || link->tid != event.previous.tid ||
		    !sample->depth)
			continue;
		link->depth = keep_stack(gathering, sample, link->frames);
		gathering->lacks_callers |=
			link == gathering->last && gathering->stack.end == UNWIND_NO_COPY;
	}
	if (!event.task.tid ||
	    (priority < FIRST_ORDINARY_PRIORITY && event.task.priority > priority))
		gathering->evidence->was_passed_over |= is_in_pieces(gathering, sample);
}

static void copy_name(struct gathering *gathering, const struct sample *sample, char *name)
{
	char buffer[COMM_SIZE];

	format(name, COMM_SIZE, "%s", tasks_comm(&gathering->names->tasks, sample, buffer));
}

static void forget_samples(struct kept_samples *samples)
{
	samples->count = samples->nr_seen = 0;
	samples->stride = 1;
}

/* When the table is full, every other sample goes, and from then on half as many come. */
static void keep_sample(struct gathering *gathering, const struct sample *sample,
			struct kept_samples *samples)
{
	if (samples->nr_seen++ % samples->stride)
		return;
	if (samples->count == MAX_KEPT_SAMPLES) {
		samples->count /= 2;
		samples->stride *= 2;
		for (u32 i = 1; i < samples->count; i++)
			samples->at[i] = samples->at[2 * i];
	}

	struct kept_sample *kept = &samples->at[samples->count++];

	kept->depth = keep_stack(gathering, sample, kept->frames);
	kept->tid = sample->tid;
	copy_name(gathering, sample, kept->name);
}

/* How often the event samples a busy CPU, in nanoseconds; 0 if a gap in it means nothing. */
static u64 tick_period(const struct perf_event_attr *attr, bool is_idle)
{
	bool is_timer =
		attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;

	if (attr->exclude_kernel || attr->exclude_user || !attr->sample_freq ||
	    (!is_timer && (is_idle || !attr->freq)))
		return 0;
	return attr->freq ? NS_PER_S / attr->sample_freq : attr->sample_period;
}

static void note_gap(struct gathering *gathering, const struct sample *sample,
		     const struct tracked_cpu *cpu)
{
	const struct tracker *tracker = &gathering->analysis->tracker;
	struct time_range range = {MAX(cpu->ticked_at, cpu->switched_at), sample->time};
	struct link *gap = &gathering->evidence->gap;
	u64 period = tick_period(&sample->event->attr, !sample->tid);

	if (!period || !cpu->ticked_at ||
	    less_or_zero(range.to, range.from) < GAP_PERIODS * period ||
	    (!sample->tid && !gathering->samples_idle) || tracker_holes_in(tracker, range).to)
		return;

	u64 time = pieces_overlap(gathering->pieces, range, sample->cpu);

	if (time <= gap->time)
		return;
	gap->time = time;
	gap->cpu = sample->cpu;
	gap->tid = sample->tid;
	gap->depth = keep_stack(gathering, sample, gap->frames);
	copy_name(gathering, sample, gap->name);
}

static void on_tick(struct gathering *gathering, const struct sample *sample)
{
	struct tracked_cpu *cpu = &gathering->analysis->tracker.cpus[sample->cpu];
	struct kept_sample *before = &gathering->before_preemption;

	if (sample->tid == gathering->last->tid &&
	    gathering->last->slept_at - sample->time < JUST_BEFORE)
		before->depth = keep_stack(gathering, sample, before->frames);
	note_gap(gathering, sample, cpu);
	gathering->samples_idle |=
		!sample->tid && cpu->ticked_at > cpu->switched_at &&
		sample->time - cpu->ticked_at < 2 * tick_period(&sample->event->attr, true);
	gathering->evidence->has_sampling = true;
	cpu->ticked_at = sample->time;
	if (!state_is_wait(gathering->last->state) && is_in_pieces(gathering, sample))
		keep_sample(gathering, sample, &gathering->evidence->samples);
	if (gathering->evidence->ordinary && sample->tid == gathering->last->tid &&
	    sample->time < gathering->analysis->result->period.from)
		keep_sample(gathering, sample, gathering->evidence->ordinary);
}

static void on_kernel_work(const struct kwork_span *span, void *context)
{
	struct gathering *gathering = context;
	struct evidence *evidence = gathering->evidence;
	u64 time = pieces_overlap(gathering->pieces, (struct time_range){span->start, span->end},
				  span->cpu);

	if (span->class != KWORK_WORKQUEUE && !span->is_wait && time > evidence->irq_time) {
		evidence->irq_time = time;
		format(evidence->irq_name, KWORK_NAME_SIZE, "%s", kwork_span_name(span));
	}
}

/* Timers and cycles show where time goes; events like page faults do not. */
static bool is_clock(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config <= PERF_COUNT_SW_TASK_CLOCK;
	return attr->type == PERF_TYPE_HARDWARE && (u32)attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

static int on_record(const struct sample *sample, void *context)
{
	struct gathering *gathering = context;
	u32 type = sample->record->type;
	bool has_cpu = (u32)sample->cpu < MAX_CPUS;

	if (type != PERF_RECORD_SAMPLE) {
		tasks_update(&gathering->names->tasks, sample->record);
		if (type == PERF_RECORD_THROTTLE && has_cpu)
			gathering->analysis->tracker.cpus[sample->cpu].ticked_at = 0;
	} else if (has_cpu &&
		   sample->event == gathering->analysis->tracker.decoder.sources->event) {
		on_switch(gathering, sample);
	} else if (has_cpu && is_clock(&sample->event->attr)) {
		on_tick(gathering, sample);
	}
	if (gathering->has_interrupts)
		kwork_pair(sample, gathering->pairing);
	return less_or_zero(sample->time, gathering->analysis->result->period.to) > OVERRUN &&
	       gathering->last->end != NOT_ENDED;
}

static void add_links(struct gathering *gathering, struct link *links, u32 count)
{
	for (struct link *link = links; link < links + count; link++) {
		link->frames = gathering->frames[gathering->nr_links];
		gathering->links[gathering->nr_links++] = link;
	}
}

/* A wait that began before the records has no stack, but /proc gave its address. */
static void add_frozen_frame(struct gathering *gathering, struct link *link)
{
	const struct frozen_thread *frozen =
		frozen_find(&gathering->analysis->tracker.frozen, link->tid);

	if (link->slept_at || link->end != NOT_ENDED || !state_is_wait(link->state) || !frozen)
		return;

	struct symbols *symbols = &gathering->names->symbols;
	u64 address = frozen->pc;
	struct image *image = tasks_locate(&gathering->names->tasks, frozen->pid, &address);

	if (!image)
		return;
	link->depth = 1;
	if (gathering->names->is_resolved)
		link->frames[0] =
			(struct frame){symbols_find(symbols, image, address), address, false};
	else
		symbols_want(symbols, image, address);
}

/* A file with only bare scheduler events may have nothing to add. */
static bool has_evidence(struct gathering *gathering, const struct reader *reader)
{
	gathering->has_stacks = gathering->analysis->tracker.frozen.count;
	for (const struct event *event = reader->events; event; event = event->next) {
		gathering->has_stacks |=
			event->attr.sample_type & PERF_SAMPLE_CALLCHAIN || is_clock(&event->attr);
		gathering->has_interrupts |=
			event->tracepoint && !strcmp(event->tracepoint->system, "irq");
	}
	return gathering->has_stacks || gathering->has_interrupts ||
	       gathering->last->state == STATE_RUNNABLE;
}

static int replay(struct gathering *gathering, struct reader *reader)
{
	struct tracker *tracker = &gathering->analysis->tracker;
	struct evidence *evidence = gathering->evidence;
	int result;

	memset(tracker->cpus, 0, sizeof(tracker->cpus));
	evidence->gap.time = 0;
	forget_samples(&evidence->samples);
	if (evidence->ordinary)
		forget_samples(evidence->ordinary);
	gathering->samples_idle = false;
	kwork_pairing_forget(gathering->pairing);
	result = reader_replay(reader, on_record, gathering);
	for (u32 i = 0; i < gathering->nr_links; i++)
		add_frozen_frame(gathering, gathering->links[i]);
	return MIN(result, 0);
}

static void borrow_callers(struct gathering *gathering, struct link *last)
{
	struct kept_sample *before = &gathering->before_preemption;

	if (gathering->lacks_callers && !frames_own(last->frames, last->depth) &&
	    frames_own(before->frames, before->depth)) {
		last->frames = before->frames;
		last->depth = before->depth;
	}
}

static int read_stacks(struct gathering *gathering, struct reader *reader, struct pool *pool)
{
	int error;

	gathering->names->paths = gathering->analysis->question->paths;
	error = names_open(gathering->names, reader, pool);
	error = error ? error : replay(gathering, reader);
	if (error || !gathering->has_stacks)
		return error;
	names_resolve(gathering->names);
	return replay(gathering, reader);
}

int evidence_gather(struct evidence **evidence, struct analysis *analysis, struct pool *pool)
{
	struct gathering *gathering = pool_alloc(pool, sizeof(*gathering));
	struct explanation *result = analysis->result;
	struct reader *reader = analysis->tracker.reader;
	int error = 0;

	*evidence = pool_alloc(pool, sizeof(**evidence));
	if (!gathering || !*evidence ||
	    !(gathering->pairing =
		      kwork_pairing_new(pool, PENDING_IRQS, on_kernel_work, gathering)))
		return fail_for_memory(reader);
	if (analysis->focus.ordinary &&
	    !((*evidence)->ordinary = pool_alloc(pool, sizeof(struct kept_samples))))
		return fail_for_memory(reader);
	gathering->analysis = analysis;
	gathering->evidence = *evidence;
	gathering->names = &result->names;
	gathering->pieces = &analysis->ending.pieces;
	gathering->last = &result->links[result->nr_links - 1];
	add_links(gathering, result->links, result->nr_links);
	add_links(gathering, result->peers, result->nr_peers);
	add_links(gathering, &analysis->ending.rival, 1);
	add_links(gathering, &(*evidence)->gap, 1);
	if (has_evidence(gathering, reader))
		error = read_stacks(gathering, reader, pool);
	if (!error)
		borrow_callers(gathering, &result->links[result->nr_links - 1]);
	for (u32 i = 0; i < gathering->nr_links; i++)
		link_find_object(gathering->links[i], &analysis->tracker.frozen);
	return error;
}
