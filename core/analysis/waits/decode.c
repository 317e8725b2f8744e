/* Reads the scheduler's tracepoints by the formats in the file, which differ between kernels. */
#include "core/analysis/waits/tracker.h"
#include "core/api/error.h"
#include "core/api/parse.h"

/* In the order of enum sched_type. */
#define TRACEPOINTS                                                                                \
	"sched_switch sched_waking sched_wakeup_new sched_migrate_task sched_pi_setprio "          \
	"sched_wakeup"

/* Bits of common_flags. */
#define IN_HARD_IRQ 0x48 /* or in an NMI */
#define IN_SOFTIRQ  0x10

enum field {
	TID,
	PRIORITY,
	NAME,
	PREVIOUS_TID,
	PREVIOUS_PRIORITY,
	PREVIOUS_NAME,
	PREVIOUS_STATE,
	TARGET_CPU,
	FLAGS
};

/* A tracepoint has at most one of the names of each field. */
static const char field_names[SCHED_FIELDS][3][13] = {
	{"next_pid", "pid"},   {"next_prio", "prio", "newprio"},
	{"next_comm", "comm"}, {"prev_pid", "common_pid"},
	{"prev_prio"},         {"prev_comm"},
	{"prev_state"},        {"target_cpu", "dest_cpu"},
	{"common_flags"},
};

/* With `freq`, the kernel records only some of a tracepoint's hits. */
static bool is_thinned(const struct perf_event_attr *attr)
{
	return attr->freq || (attr->sample_period > 1 && !(attr->sample_type & PERF_SAMPLE_PERIOD));
}

static enum sched_type type_of(const struct event *event)
{
	const struct tracepoint *tracepoint = event->tracepoint;
	int type = tracepoint ? word_index(TRACEPOINTS, tracepoint->name) : -1;

	/* The hit of an `event` trigger would repeat a record. */
	if (type < 0 || strcmp(tracepoint->system, "sched") != 0 ||
	    starts_with(event->name, "hit:") || is_thinned(&event->attr))
		return SCHED_NONE;
	return type;
}

static u32 types_in(const struct reader *reader)
{
	u32 types = 0;

	for (const struct event *event = reader->events; event; event = event->next)
		types |= 1U << type_of(event);
	return types;
}

bool waits_in_file(const struct reader *reader)
{
	u32 types = types_in(reader);

	return types & 1U << SCHED_SWITCH && types & (1U << SCHED_WAKING | 1U << SCHED_WAKEUP);
}

int waits_require(const struct reader *reader)
{
	if (waits_in_file(reader))
		return 0;
	return fail(-ENODATA,
		    "%s %s: add `sched = yes` to the section in mrec.conf, or use `mrec record "
		    "--sched`",
		    reader->path,
		    reader->cursor.is_cut
			    ? "is cut, or lacks the scheduler's events"
			    : "lacks the scheduler's events (every switch and wake-up)");
}

/* The print format lists the bits of prev_state, as in { 0x0002, "D" }. */
static void read_state_bits(struct decoder *decoder, const char *format)
{
	u64 bit;

	while ((format = strchr(format, '{'))) {
		format++;
		if (!scan_number(&format, 0, &bit) || !starts_with(format, ", \"") || !format[3])
			continue;
		decoder->asleep_bits |= bit;
		if (format[3] == 'D')
			decoder->blocked_bits |= bit;
		else if (format[3] == 'N')
			decoder->idle_bits |= bit;
		else if (strchr("XZx", format[3]))
			decoder->dead_bits |= bit;
	}
}

static void add_source(struct decoder *decoder, const struct event *event, enum sched_type type)
{
	struct sched_source *source = &decoder->sources[decoder->nr_sources++];
	const char *format = event->tracepoint->format;

	source->event = event;
	source->type = type;
	for (int field = 0; field < SCHED_FIELDS; field++)
		for (int i = 0; i < 3 && field_names[field][i][0]; i++)
			if (trace_field_find(format, field_names[field][i], &source->fields[field]))
				break;
	if (type == SCHED_SWITCH)
		read_state_bits(decoder, format);
}

/* Of a tracepoint that was recorded twice, the copy with stacks is the better one. */
static const struct event *best_event(const struct reader *reader, enum sched_type type)
{
	const struct event *best = NULL;

	for (const struct event *event = reader->events; event; event = event->next)
		if (type_of(event) == type &&
		    (!best || event->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
			best = event;
	return best;
}

void decoder_init(struct decoder *decoder, const struct reader *reader)
{
	decoder->types = types_in(reader);
	for (enum sched_type type = 0; type < SCHED_NONE; type++) {
		const struct event *event = best_event(reader, type);

		if (event && !(type == SCHED_WAKEUP && decoder->types & 1U << SCHED_WAKING))
			add_source(decoder, event, type == SCHED_WAKEUP ? SCHED_WAKING : type);
	}
}

/* The low 32 bits suffice for every field. This is much quicker than trace_field_number(). */
static u32 number(const struct trace_field *field, const struct sample *sample)
{
	u32 value = 0;

	if (field->size && field->offset + sizeof(value) <= sample->raw_size)
		memcpy(&value, (const u8 *)sample->raw + field->offset, sizeof(value));
	return field->size < sizeof(value) ? (u8)value : value;
}

static void read_name(union comm *name, const struct trace_field *field,
		      const struct sample *sample)
{
	const u8 *bytes = sample->raw;

	name->words[0] = name->words[1] = 0;
	if (field->size != COMM_SIZE || field->offset + (u32)COMM_SIZE > sample->raw_size) {
		trace_field_string(field, bytes, sample->raw_size, name->text, COMM_SIZE);
		return;
	}
	memcpy(&name->words[0], bytes + field->offset, sizeof(u64));
	memcpy(&name->words[1], bytes + field->offset + sizeof(u64), sizeof(u64));
	name->text[COMM_SIZE - 1] = '\0';
}

static void read_task(struct sched_task *task, const struct trace_field *fields,
		      const struct sample *sample)
{
	task->tid = number(&fields[TID], sample);
	task->priority = (int16_t)number(&fields[PRIORITY], sample);
	read_name(&task->name, &fields[NAME], sample);
}

static void read_switch(const struct decoder *decoder, const struct trace_field *fields,
			const struct sample *sample, struct sched_event *event)
{
	u64 bits = number(&fields[PREVIOUS_STATE], sample) & decoder->asleep_bits;

	read_task(&event->previous, fields + PREVIOUS_TID, sample);
	event->has_exited = bits & decoder->dead_bits;
	if (bits & decoder->blocked_bits && !(bits & decoder->idle_bits))
		event->state = STATE_BLOCKED;
	else
		event->state = bits ? STATE_WAITING : STATE_RUNNABLE;
}

void decode_sched(const struct decoder *decoder, const struct sample *sample,
		  struct sched_event *event)
{
	const struct sched_source *source = decoder->sources, *end = source + decoder->nr_sources;

	event->type = SCHED_NONE;
	while (source < end && source->event != sample->event)
		source++;
	if (source == end || sample->record->type != PERF_RECORD_SAMPLE ||
	    (u32)sample->cpu >= MAX_CPUS)
		return;

	const struct trace_field *fields = source->fields;

	event->type = source->type;
	read_task(&event->task, fields, sample);
	if (event->type == SCHED_SWITCH) {
		read_switch(decoder, fields, sample, event);
		return;
	}
	event->previous.tid = number(&fields[PREVIOUS_TID], sample);
	event->in_hard_irq = number(&fields[FLAGS], sample) & IN_HARD_IRQ;
	event->in_softirq = number(&fields[FLAGS], sample) & IN_SOFTIRQ;
	event->cpu = number(&fields[TARGET_CPU], sample);
	event->cpu = MIN(event->cpu, NO_CPU);
}
