// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A PMU named intel_pt on x86 and cs_etm on ARM, for guests. While a task named "traced" runs, a
 * timer feeds the kernel's real AUX ring with valid packets, until `remaining` is 0.
 */
#include <linux/hrtimer.h>
#include <linux/irq.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/slab.h>

#include "trace_packets.h"

#define IS_PT IS_ENABLED(CONFIG_X86)
#define TICK  (2 * NSEC_PER_MSEC)

#define PARAMETER(type, kind, name, initial)                                                       \
	static type name = initial;                                                                \
	module_param(name, kind, 0644)

PARAMETER(ulong, ulong, address, 0);   /* of traced() */
PARAMETER(ulong, ulong, copy_aux, 0);  /* perf_output_copy_aux(), which is not exported */
PARAMETER(uint, uint, version, 4);     /* of the ETM; 5 is an ETE */
PARAMETER(uint, uint, remaining, 0);   /* blocks */
PARAMETER(uint, uint, burst, 4);       /* blocks in each tick */
PARAMETER(uint, uint, number, 0);      /* of the next block */
PARAMETER(uint, uint, written, 0);     /* blocks that found room */
PARAMETER(uint, uint, extra_flags, 0); /* for each AUX record */
PARAMETER(uint, uint, dynamic_id, 0);  /* added to the CPU; 0: fixed trace ids */
PARAMETER(bool, bool, no_ring, false); /* as when no sink can be reached */
PARAMETER(ulong, ulong, filter_start, 0);
PARAMETER(ulong, ulong, filter_size, 0);

struct buffer {
	void **pages;
	size_t size, offset;
	bool overwrites;
	struct cpumask has_told_id;
};

struct unit {
	struct hrtimer timer;
	struct perf_event *event;
	struct buffer *buffer;
};

static DEFINE_PER_CPU(struct unit, units);
static struct pmu pmu;

static u8 trace_id(void)
{
	return dynamic_id ? dynamic_id + smp_processor_id() : 0x10 + 2 * smp_processor_id();
}

static size_t make_block(u8 *block)
{
	u8 packets[BLOCK_MAX];
	size_t size;

	if (IS_PT)
		return pt_block(block, number, address, get_cycles());
	size = etm_packets(packets, number, address, ktime_get_ns(), current->pid);
	if (!(extra_flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW))
		return etm_frames(block, packets, size, trace_id());
	memcpy(block, packets, size);
	return size;
}

static void feed(struct unit *unit)
{
	struct perf_output_handle handle;
	struct buffer *buffer = perf_aux_output_begin(&handle, unit->event);
	size_t total = 0;

	if (!buffer)
		return;
	unit->buffer = buffer;
	for (uint i = 0; i < burst && remaining; i++, number++, remaining--) {
		u8 block[BLOCK_MAX];
		size_t size = make_block(block);

		if (!buffer->overwrites && total + size > handle.size) {
			perf_aux_output_flag(&handle, PERF_AUX_FLAG_TRUNCATED);
			continue;
		}
		for (size_t at = 0; at < size; at++, total++) {
			size_t offset = (handle.head + total) & (buffer->size - 1);

			((u8 *)buffer->pages[offset / PAGE_SIZE])[offset % PAGE_SIZE] = block[at];
		}
		written++;
	}
	buffer->offset = (handle.head + total) & (buffer->size - 1);
	/* As the real ones do, in snapshot mode. */
	if (IS_PT && buffer->overwrites) {
		handle.head = buffer->offset;
		total = buffer->size;
	} else if (buffer->overwrites) {
		handle.head += total;
	}
	perf_aux_output_flag(&handle, extra_flags);
	perf_aux_output_end(&handle, total);
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct unit *unit = container_of(timer, struct unit, timer);

	if (!unit->event)
		return HRTIMER_NORESTART;
	if (remaining && !strcmp(current->comm, "traced") && user_mode(get_irq_regs()))
		feed(unit);
	hrtimer_forward_now(timer, TICK);
	return HRTIMER_RESTART;
}

/* As CoreSight does: once for each ring and CPU, when tracing first starts there. */
static void tell_id(struct perf_event *event)
{
	struct perf_output_handle handle;
	struct buffer *buffer = perf_aux_output_begin(&handle, event);

	if (!buffer)
		return;
	if (!cpumask_test_and_set_cpu(smp_processor_id(), &buffer->has_told_id))
		perf_report_aux_output_id(event, trace_id());
	perf_aux_output_end(&handle, 0);
}

static void start(struct perf_event *event, int flags)
{
	struct unit *unit = this_cpu_ptr(&units);

	event->hw.state = 0;
	event->attach_state |= PERF_ATTACH_ITRACE;
	unit->event = event;
	unit->buffer = NULL;
	if (dynamic_id)
		tell_id(event);
	hrtimer_start(&unit->timer, TICK, HRTIMER_MODE_REL_PINNED_HARD);
}

static void stop(struct perf_event *event, int flags)
{
	event->hw.state = PERF_HES_STOPPED;
	this_cpu_ptr(&units)->event = NULL;
}

static int add(struct perf_event *event, int flags)
{
	if (this_cpu_ptr(&units)->event)
		return -EBUSY;
	event->hw.state = PERF_HES_STOPPED;
	if (flags & PERF_EF_START)
		start(event, flags);
	return 0;
}

static void read_nothing(struct perf_event *event)
{
}

static int check_event(struct perf_event *event)
{
	return event->attr.type == pmu.type ? 0 : -ENOENT;
}

static void *set_up_ring(struct perf_event *event, void **pages, int count, bool overwrites)
{
	struct buffer *buffer = no_ring ? NULL : kzalloc(sizeof(*buffer), GFP_KERNEL);

	if (buffer)
		*buffer = (struct buffer){pages, count * PAGE_SIZE, 0, overwrites};
	return buffer;
}

static void free_ring(void *buffer)
{
	kfree(buffer);
}

static long copy_latest(struct perf_event *event, struct perf_output_handle *sample,
			unsigned long size)
{
	long (*copy)(struct perf_output_handle *, struct perf_output_handle *, ulong, ulong) =
		(void *)copy_aux;
	const struct buffer *buffer = this_cpu_ptr(&units)->buffer;
	struct perf_output_handle ring = {.rb = event->rb};

	return buffer ? copy(&ring, sample, buffer->offset - size, buffer->offset) : 0;
}

static int note_filters(struct list_head *filters)
{
	const struct perf_addr_filter *last =
		list_last_entry(filters, struct perf_addr_filter, entry);

	filter_start = last->offset;
	filter_size = last->size;
	return 0;
}

#include "trace_sysfs.h"

static int __init load(void)
{
	int cpu, error;

	for (cpu = 0; cpu < nr_cpu_ids; cpu++) {
		hrtimer_init(&per_cpu(units, cpu).timer, CLOCK_MONOTONIC,
			     HRTIMER_MODE_REL_PINNED_HARD);
		per_cpu(units, cpu).timer.function = tick;
	}
	pmu = (struct pmu){
		.capabilities = PERF_PMU_CAP_ITRACE | PERF_PMU_CAP_EXCLUSIVE,
		.task_ctx_nr = perf_sw_context,
		.event_init = check_event,
		.add = add,
		.del = stop,
		.start = start,
		.stop = stop,
		.read = read_nothing,
		.setup_aux = set_up_ring,
		.free_aux = free_ring,
		.snapshot_aux = IS_PT && copy_aux ? copy_latest : NULL,
		.nr_addr_filters = 2,
		.addr_filters_validate = note_filters,
		.addr_filters_sync = read_nothing,
	};
	error = perf_pmu_register(&pmu, IS_PT ? "intel_pt" : "cs_etm", -1);
	return error ?: describe_in_sysfs(&pmu.dev->kobj);
}

module_init(load);
MODULE_DESCRIPTION("An emulated trace unit for mrec's tests");
MODULE_LICENSE("Dual MIT/GPL");
