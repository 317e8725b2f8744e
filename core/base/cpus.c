#include "core/api/cpus.h"

#include <sched.h>

#include "core/api/error.h"
#include "core/api/parse.h"
#include "core/api/sys.h"

#define WORD_BITS (8 * sizeof(long))

bool cpu_set_has(const struct cpu_set *set, int cpu)
{
	return cpu >= 0 && cpu < MAX_CPUS && set->bits[cpu / WORD_BITS] >> cpu % WORD_BITS & 1;
}

void cpu_set_add(struct cpu_set *set, int cpu)
{
	set->bits[cpu / WORD_BITS] |= 1UL << cpu % WORD_BITS;
}

int cpu_set_next(const struct cpu_set *set, int after)
{
	for (int cpu = after + 1; cpu < MAX_CPUS; cpu++) {
		if (cpu_set_has(set, cpu))
			return cpu;
		if (!set->bits[cpu / WORD_BITS])
			cpu |= WORD_BITS - 1;
	}
	return -1;
}

int cpu_set_size(const struct cpu_set *set)
{
	int size = 0;

	for_each_cpu(cpu, set)
		size++;
	return size;
}

int cpu_set_parse(struct cpu_set *set, const char *list)
{
	const char *cursor = list;
	u64 first, last;

	*set = (struct cpu_set){0};
	while (scan_number(&cursor, 10, &first)) {
		last = first;
		if ((scan_word(&cursor, "-") && !scan_number(&cursor, 10, &last)) || last < first)
			break;
		if (last >= MAX_CPUS)
			return refuse("CPU %llu is past the limit of %d CPUs", last, MAX_CPUS);
		while (first <= last)
			cpu_set_add(set, (int)first++);
		if (!*skip_blanks(cursor))
			return 0;
		scan_word(&cursor, ",");
	}
	return refuse("'%s' is not a list of CPUs: write it like 0,2-3", list);
}

int cpu_set_parse_present(struct cpu_set *set, const char *list)
{
	struct cpu_set present;
	int error = cpu_set_parse(set, list);

	cpus_present(&present);
	for_each_cpu(cpu, set)
		if (!error && !cpu_set_has(&present, cpu))
			error = refuse("there is no CPU %d: this machine's last is CPU %d", cpu,
				       cpu_count() - 1);
	return error;
}

void cpu_set_print(struct text *out, const struct cpu_set *set)
{
	for_each_cpu(cpu, set) {
		bool continues = cpu_set_has(set, cpu - 1);

		if (!continues)
			text_printf(out, "%s%d", cpu == cpu_set_next(set, -1) ? "" : ",", cpu);
		else if (!cpu_set_has(set, cpu + 1))
			text_printf(out, "-%d", cpu);
	}
}

static void read_cpus(struct cpu_set *set, const char *name)
{
	char list[1024];

	if (read_file(list, sizeof(list), "/sys/devices/system/cpu/%s", name) > 0 &&
	    !cpu_set_parse(set, list))
		return;
	/* Without sysfs, the CPUs that mrec may run on are the best guess. */
	*set = (struct cpu_set){{1}};
	sched_getaffinity(0, sizeof(*set), (cpu_set_t *)set);
}

void cpus_online(struct cpu_set *set)
{
	read_cpus(set, "online");
}

void cpus_present(struct cpu_set *set)
{
	static struct cpu_set present;

	if (cpu_set_next(&present, -1) < 0)
		read_cpus(&present, "present");
	*set = present;
}

int cpu_count(void)
{
	static int count;

	if (!count) {
		struct cpu_set present;

		cpus_present(&present);
		for_each_cpu(cpu, &present)
			count = cpu + 1;
	}
	return count;
}
