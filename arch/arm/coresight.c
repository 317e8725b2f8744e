/* CoreSight: ETMv3, ETMv4 and ETE, on 32-bit and 64-bit ARM. */
#include "core/api/aux.h"
#include "core/api/parse.h"

#define ETM            PMU_DIRECTORY "/cs_etm"
#define INFO_TYPE      3
#define INFO_VERSION   1 /* perf 6.1 refuses 2, and later ones read both */
#define MAX_WORDS      12
#define EVERY_BYTE     0x0101010101010101ULL
#define ETE_DEVARCH    0x5a13 /* its architecture version and part */
#define FIRST_TRACE_ID 0x10

enum unit {
	UNIT_NONE,
	UNIT_ETM3 = 0x30,
	UNIT_ETM4 = 0x40,
	UNIT_ETE = 0x50
};

static s64 read_register(int cpu, const char *name)
{
	s64 value = -1;

	read_number(&value, ETM "/cpu%d/%s", cpu, name);
	return value;
}

static enum unit unit_of(int cpu)
{
	if (read_register(cpu, "trcidr/trcidr0") < 0)
		return read_register(cpu, "mgmt/etmidr") < 0 ? UNIT_NONE : UNIT_ETM3;
	return (u16)read_register(cpu, "mgmt/trcdevarch") == ETE_DEVARCH ? UNIT_ETE : UNIT_ETM4;
}

static int add_sink_name(const char *name, void *list)
{
	text_printf(list, "%s%s", ((struct text *)list)->length ? ", " : "", name);
	return 0;
}

static const char *list_sinks(char *buffer, size_t size)
{
	struct text list = text_buffer(buffer, size);

	for_each_entry(add_sink_name, &list, ETM "/sinks");
	return list.length ? buffer : "none";
}

/* Without one, the kernel picks the nearest. */
static int choose_sink(struct event *event)
{
	char sinks[160];
	s64 hash;

	for (struct event_term *term = event->terms; term; term = term->next) {
		if (term->name[0] != '@')
			continue;
		if (read_number(&hash, ETM "/sinks/%s", term->name + 1))
			return refuse("there is no sink '%s': this board has %s", term->name + 1,
				      list_sinks(sinks, sizeof(sinks)));
		event->attr.config2 |= hash;
		term->taken = true;
	}
	return 0;
}

static bool has_dynamic_ids(void)
{
	char release[16];
	const char *cursor = release;
	u64 major = 0, minor = 0;

	read_file(release, sizeof(release), "/proc/sys/kernel/osrelease");
	scan_number(&cursor, 10, &major);
	if (scan_word(&cursor, "."))
		scan_number(&cursor, 10, &minor);
	return major * 100 + minor >= 603;
}

static int settle_term(struct event *event, const char *name, bool is_supported)
{
	if (!is_supported && aux_term(event, name))
		return refuse("not every trace unit here has %s: leave it out", name);
	aux_default_term(event, name, is_supported);
	return 0;
}

static int configure(struct event *event, struct aux_needs *needs)
{
	const struct target *target = event->channel->target;
	bool has_time = true, has_context = true;
	int error = choose_sink(event);

	for_each_cpu(cpu, &target->cpus) {
		enum unit unit = unit_of(cpu);

		has_context &= unit != UNIT_ETM3;
		if (unit < UNIT_ETM4)
			continue;
		has_time &= (read_register(cpu, "trcidr/trcidr0") >> 24 & 0x1f) != 0;
		has_context &= (read_register(cpu, "trcidr/trcidr2") >> 5 & 0x1f) == 4;
	}
	needs->switches = !target->per_thread;
	/* perf finds a dynamic trace id's CPU by it; but with it, perf 6.1 finds no thread's trace.
	 */
	event->channel->sample_cpu |= has_dynamic_ids();
	/* mrec's records bear times, and perf then needs both even for one thread's trace. */
	if (!error)
		error = settle_term(event, "timestamp", has_time);
	return error ? error : settle_term(event, "contextid", has_context);
}

/* The kernel moves these bits of the attr's config into TRCCONFIGR. */
static u64 trace_config(u64 config)
{
	static const u8 moves[][2] = {{8, 3},   {12, 4},  {14, 6}, {15, 7},
				      {15, 15}, {28, 11}, {29, 12}};
	u64 value = 0;

	for (size_t i = 0; i < ARRAY_SIZE(moves); i++)
		value |= (config >> moves[i][0] & 1) << moves[i][1];
	return value;
}

static size_t describe_unit(u64 words[MAX_WORDS], int cpu, u64 config)
{
	static const char *const version_3[] = {"mgmt/etmccer", "mgmt/etmidr", NULL};
	static const char *const version_4[] = {"trcidr/trcidr0",     "trcidr/trcidr1",
						"trcidr/trcidr2",     "trcidr/trcidr8",
						"mgmt/trcauthstatus", NULL};
	enum unit unit = unit_of(cpu);
	size_t count = 3;

	if (!unit)
		return 0;
	words[count++] = unit == UNIT_ETM3 ? config : trace_config(config);
	words[count++] =
		FIRST_TRACE_ID + 2 * cpu; /* a dynamic id comes in a record, and overrides it */
	for (const char *const *name = unit == UNIT_ETM3 ? version_3 : version_4; *name; name++)
		words[count++] = read_register(cpu, *name);
	if (unit == UNIT_ETE)
		words[count++] = read_register(cpu, "mgmt/trcdevarch");
	if (unit != UNIT_ETM3)
		words[count++] = read_register(cpu, "ts_source");
	words[0] = unit * EVERY_BYTE;
	words[1] = cpu;
	words[2] = count - 3;
	return count;
}

static void put_info(struct writer *writer, const struct aux_session *session)
{
	const struct event *event = session->event;
	const struct cpu_set *cpus = &event->channel->target->cpus;
	u64 head[] = {INFO_TYPE, INFO_VERSION, (u64)event->pmu->type << 32, session->is_snapshot};
	u64 words[MAX_WORDS];
	size_t total = 0;

	for_each_cpu(cpu, cpus) {
		size_t count = describe_unit(words, cpu, event->attr.config);

		head[2] += count != 0;
		total += count;
	}
	writer_put_header(writer, PERF_RECORD_AUXTRACE_INFO, 0, sizeof(head) + total * sizeof(u64));
	writer_put(writer, head, sizeof(head));
	for_each_cpu(cpu, cpus) {
		size_t count = describe_unit(words, cpu, event->attr.config);

		count = MIN(count, total);
		writer_put(writer, words, count * sizeof(u64));
		total -= count;
	}
	writer_put_zeros(writer, total * sizeof(u64)); /* a CPU has just gone offline */
}

static void explain_ring(const struct event *event, int error)
{
	char sinks[160];

	if (error != -ENOMEM || !event->pmu || strcmp(event->pmu->name, "cs_etm") != 0)
		return;
	fail_errno(error,
		   "CoreSight cannot set up its ring (likely no path leads from this CPU to "
		   "the sink, the sink is in use, or it lacks contiguous memory for %s; "
		   "choose one with cs_etm/@SINK/ from: %s)",
		   SIZE_TEXT(event->channel->aux_bytes), list_sinks(sinks, sizeof(sinks)));
}

REGISTER(aux_backend, coresight) = {
	.pmu = "cs_etm",
	.configure = configure,
	.put_info = put_info,
	.needs_index = true,
};

REGISTER(module, coresight) = {.explain_aux_ring = explain_ring};
