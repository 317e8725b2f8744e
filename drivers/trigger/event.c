/* trigger = event TRACEPOINT [if FILTER] */
#include "core/api/error.h"
#include "core/api/parse.h"
#include "core/api/sys.h"
#include "core/api/trigger.h"

static void on_record(struct ring *ring, const struct perf_event_header *record)
{
	const struct sample_start *sample = (const void *)record;
	struct trigger *trigger = ring->channel->data;
	const struct event *event;
	char comm[16] = "";

	if (record->type != PERF_RECORD_SAMPLE || sample->pid == (u32)recorder.pid)
		return;
	event = channel_event_by_id(ring->channel, sample->id);
	if (!trigger_is_held_off(trigger))
		read_file(comm, sizeof(comm), "/proc/%u/comm", sample->tid);
	trigger_fire(trigger, sample->time, ring->cpu, "%s in %s%stask %u on CPU %d",
		     event ? event->name : "", comm, *comm ? ", " : "", sample->tid, ring->cpu);
}

static int parse(struct trigger *trigger, const char *arguments)
{
	struct channel *channel = channel_new("event triggers", target_everything(), 16 * KIB);
	int length = (int)strcspn(arguments, " \t"), error;
	const char *filter = arguments + length;
	char name[128];

	if (!channel)
		return -ENOMEM;
	if (*skip_blanks(filter) && !scan_word(&filter, "if"))
		return refuse("write 'if' between the tracepoint and its filter");
	error = events_parse(channel, format(name, sizeof(name), "%.*s", length, arguments), NULL);
	for_each_event(event, channel) {
		if (!error && !event->tracepoint)
			error = refuse("%s is not a tracepoint", event->name);
		event->filter = *skip_blanks(filter) ? skip_blanks(filter) : NULL;
	}
	channel->wakeup_bytes = 1;
	channel->on_record = on_record;
	channel->data = trigger;
	channel->busy_ns = &trigger->busy_ns;
	*(struct channel **)trigger->data = channel;
	return error;
}

static void set_armed(struct trigger *trigger, bool armed)
{
	channel_enable(*(struct channel **)trigger->data, armed);
}

REGISTER(trigger_type, event) = {
	.name = "event",
	.example = "event sched:sched_process_exit if comm == \"app\"",
	.data_size = sizeof(void *),
	.parse = parse,
	.set_armed = set_armed,
};
