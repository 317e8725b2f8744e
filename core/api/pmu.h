/* The PMUs under /sys/bus/event_source/devices. */
#pragma once

#include "core/api/cpus.h"
#include "core/api/perf_abi.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

struct pmu {
	struct pmu *next;
	const char *name;
	u32 type;
	bool is_core;  /* it counts a CPU's own events: it has a `cpus` file, or is named cpu */
	bool has_cpus; /* it has a `cpus` or `cpumask` file */
	struct cpu_set cpus; /* from that file */
};

struct pmu *pmu_list(void); /* sorted by type; scanned once, before the seal */
struct pmu *pmu_find(const char *name);

/* Where format/TERM puts its value. */
struct pmu_term {
	u8 word; /* config, config1 or config2 */
	u64 mask;
};

int pmu_term_find(const struct pmu *pmu, const char *name, struct pmu_term *term); /* -ENOENT */
bool pmu_term_set(const struct pmu_term *term, struct perf_event_attr *attr, u64 value); /* fits? */
u64 pmu_term_get(const struct pmu_term *term, const struct perf_event_attr *attr);
