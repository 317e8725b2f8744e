/* The verdict from samples alone: a hog, an interrupt storm, interrupts off, or that it cannot
 * tell. */
#include "core/api/parse.h"
#include "drivers/analyze/report/judge.h"
#include "drivers/analyze/report/report.h"

/* The triggers whose fault can be a busy CPU. For the others, a hog is a coincidence. */
static bool is_about_cpu_time(const struct report *report)
{
	const struct noted_trigger *trigger = &report->notes.trigger;

	if (report->options->time)
		return true;
	if (notes_trigger_is(&report->notes, "pressure"))
		return strstr(trigger->text, "cpu");
	return word_index("event crash oom memory-available", trigger->kind) < 0 &&
	       !notes_trigger_is_kernel_bug(&report->notes);
}

static bool measures_cpu_time(const struct report *report)
{
	return report->samples &&
	       (event_counts_time(report->event) ||
		(event_counts_cycles(report->event) && report->highest_cpu >= 0));
}

static bool fired_as(const struct report *report, const char *kind)
{
	return trigger_watches_one_cpu(report) && notes_trigger_is(&report->notes, kind);
}

static const char *subject_name(const struct report *report)
{
	if (report->subject)
		return report->subject->name;
	return report->sender[0] ? report->sender : "the thread";
}

/* "CPU 1", or "the CPUs" for several. */
#define CPUS_TEXT(report, set) cpus_text((char[16]){0}, report, set)
static const char *cpus_text(char buffer[16], const struct report *report, u64 set)
{
	if (!set || (set & (set - 1)) || report->highest_cpu < 0 || report->nr_lanes > 64)
		return "the CPUs";
	return format(buffer, 16, "CPU %d", __builtin_ctzll(set));
}

static void begin_unknown(struct report *report)
{
	verdict_begin(&report->verdict, VERDICT_UNKNOWN, "", NO_TASK);
	verdict_sign(&report->verdict, report->notes.trigger.text);
}

/* Adds " in FUNCTION" for the stack in focus. In a kernel thread that is its outermost handler. */
static void blame_focus(struct report *report)
{
	const struct stack *stack = &report->focus.stack;
	struct verdict *verdict = &report->verdict;

	if (report->focus.function.function && report->focus.function.is_kernel)
		verdict_blame(verdict, &report->focus.function, 1);
	else
		verdict_blame(verdict, stack->frames, stack->depth);
	if (verdict->function[0])
		verdict_say(verdict, " in %.60s", verdict->function);
	if (stack->depth && stack->frames[0].is_kernel &&
	    function_has_name(stack->frames[0].function) &&
	    report->focus.weight > report->focus.thread_weights[AROUND] / 2 &&
	    strcmp(FRAME_TEXT(stack->frames), verdict->function) != 0)
		verdict_say(verdict, " (kernel: %.40s)", FRAME_TEXT(stack->frames));
}

static void say_time_taken(struct report *report, const struct load *load)
{
	u64 length = recorded_ns(report, report->stall);
	u64 cpus = trigger_watches_one_cpu(report) ? cpu_bit(report->notes.trigger.cpu)
						   : load->stall_cpus;

	verdict_say(&report->verdict, " had %s for %s of %s", CPUS_TEXT(report, cpus),
		    DURATION_TEXT(MIN(load->on_fired_cpu, length)), DURATION_TEXT(length));
	blame_focus(report);
	if (has_baseline(report) && !mean_share(report, load))
		verdict_say(&report->verdict, "; it hardly ran before");
	else if (has_baseline(report))
		verdict_say(&report->verdict, "; it usually takes %u%% of a CPU",
			    mean_share(report, load));
}

static void blame_interrupts(struct report *report, const struct load *load)
{
	bool is_thread = load->tid != NO_TASK;

	verdict_begin(&report->verdict, VERDICT_INTERRUPTS, is_thread ? load->name : "", load->tid);
	if (load->handler)
		verdict_say(&report->verdict, "interrupts: %s",
			    strcmp(load->name, "irq") == 0 ? "a handler" : "a softirq");
	else
		verdict_say(&report->verdict, "interrupts: %s",
			    is_thread ? load->name : "their work");
	say_time_taken(report, load);
}

static void blame_load(struct report *report, const struct load *load)
{
	struct verdict *verdict = &report->verdict;
	bool preempts = !report->is_own_fault && !fired_as(report, "cpu") &&
			(has_subject(report) || trigger_watches_one_cpu(report));

	if (load_is_interrupt(load)) {
		blame_interrupts(report, load);
		return;
	}
	verdict_begin(verdict, preempts ? VERDICT_PREEMPTED : VERDICT_RUNNING, load->name,
		      load->tid);
	verdict_say(verdict, "%s: %s%s", verdict->kind, load_is_name(load) ? "threads named " : "",
		    load->name);
	say_time_taken(report, load);
	if (preempts && has_subject(report))
		verdict_say(verdict, ", and %s had to wait", subject_name(report));
}

/* Whether the gap in the samples is the stall, and not something that this CPU does all the time.
 */
static bool gap_is_the_stall(const struct report *report)
{
	const struct gap *gap = &report->gap;
	u64 overlap = range_length(range_overlap(gap->time, report->stall));

	if (!overlap || (trigger_watches_one_cpu(report) && gap->cpu != report->notes.trigger.cpu))
		return false;
	if (fired_as(report, "timer-latency"))
		return true;
	if (report->subject && !trigger_watches_one_cpu(report) &&
	    !(report->subject->usual_cpus & cpu_bit(gap->cpu)))
		return false;
	return overlap >= range_length(report->stall) /
				  (report->is_stall_measured || has_subject(report) ? 2 : 10) &&
	       range_length(gap->time) / 2 > lane_of(report, gap->cpu)->longest_usual_gap;
}

/*
 * The sample after a gap lands where interrupts came back on. But after a long handler, firmware or
 * a hypervisor, it lands on whoever they interrupted, which is in the kernel only by chance.
 */
static const struct load *thread_that_ended_gap(const struct report *report)
{
	const struct load *load = loads_find_thread(&report->loads, report->gap.tid);

	if (!load || !report->gap.ends_in_kernel ||
	    scale(load->usual_in_kernel, recorded_ns(report, report->baseline), 100) >= 3 ||
	    !has_baseline(report))
		return NULL;
	return load;
}

static void blame_interrupts_off(struct report *report, int cpu, u64 length)
{
	const struct load *load = report->focus.moment ? report->focus.load : NULL;
	struct verdict *verdict = &report->verdict;

	verdict_begin(verdict, VERDICT_INTERRUPTS, load ? load->name : "",
		      load ? load->tid : NO_TASK);
	verdict_sign(verdict, "off");
	if (load) {
		verdict_say(verdict, "interrupts off: %s kept them off on CPU %d for %s",
			    load->name, cpu, DURATION_TEXT(length));
		blame_focus(report);
		return;
	}
	verdict_say(verdict,
		    "interrupts off on CPU %d for %s. Samples cannot tell whether a driver, a "
		    "handler, firmware or a hypervisor had it; `trigger = irq-time > %llums` would "
		    "name a handler",
		    cpu, DURATION_TEXT(length), MAX(length / 2 / NS_PER_MS, 1));
}

/* These triggers measure the fault itself, which samples cannot see or are too few to show. */
static bool blame_measured_handler(struct report *report)
{
	if (!fired_as(report, "irq-time") && !fired_as(report, "softirq-time"))
		return false;
	verdict_begin(&report->verdict, VERDICT_INTERRUPTS, "", NO_TASK);
	/* The detail is "NAME ran TIME on CPU N". An irq's number differs from device to device. */
	const char *detail = report->notes.trigger.detail, *name_end = strstr(detail, " ran ");

	verdict_sign_bytes(&report->verdict, detail, name_end ? name_end - detail : 0);
	verdict_say(&report->verdict, "interrupts: %s", report->notes.trigger.detail);
	return true;
}

static const char *how_to_see_waits(const struct report *report)
{
	return report->has_waits ? "run `mrec why`" : "add `sched = yes`";
}

/* Returns why the samples cannot be judged at all, or NULL if they can. */
static const char *missing_evidence(const struct report *report)
{
	u64 length = recorded_ns(report, report->stall);

	if (!report->compares && report->samples)
		return "no trigger marks a moment in this file, so choose one with --time FROM,TO";
	if (!is_about_cpu_time(report) && notes_trigger_is_kernel_bug(&report->notes))
		return "the kernel's message is the best lead, and it is not about CPU time";
	if (notes_trigger_is(&report->notes, "pressure") &&
	    strstr(report->notes.trigger.text, "memory") &&
	    !reader_has_feature(&report->reader, HEADER_MREC_HISTORY))
		return "only `history = 10s` in mrec.conf shows what takes the memory";
	if (!is_about_cpu_time(report))
		return report->hit ? "Stack shows where the event fired, but not why"
				   : "this trigger is not about CPU time";
	if (!measures_cpu_time(report))
		return "only samples of `event = cpu-clock` or `cycles` show who had the CPUs";
	if (!length || (!has_baseline(report) && report->baseline.from > report->span.from))
		return "the samples do not reach back far enough (see Lost)";
	if (length / MIN_SAMPLES < report->sample_ns)
		return "the stall is too short for these samples, so raise `freq`";
	if (!has_baseline(report))
		return "too little was recorded before the stall, so raise `before`";
	if (!report->sees_idle && (recorded_cpus(report) & ~saturated_cpus(report, false)))
		return "not all threads were recorded, and those that were do not explain it";
	return NULL;
}

/* Whether a thread that stopped running could have had a CPU at once. */
static bool had_room(const struct report *report, const struct load *waiter)
{
	return waiter && waiter->usual_cpus && !trigger_watches_one_cpu(report) &&
	       !((waiter->usual_cpus | report->subject_cpus) & saturated_cpus(report, false));
}

static void say_nobody_at_fault(struct report *report)
{
	struct verdict *verdict = &report->verdict;
	const struct load *waiter = has_subject(report) ? report->subject : report->stopped;
	const char *missing = missing_evidence(report);
	u64 full = saturated_cpus(report, false) & saturated_cpus(report, true);

	begin_unknown(report);
	if (missing)
		verdict_say(verdict, "cannot tell: %s", missing);
	else if (had_room(report, waiter))
		verdict_say(verdict,
			    "the CPUs were not the problem: %s hardly ran, though %s had idle time",
			    waiter->name, CPUS_TEXT(report, waiter->usual_cpus));
	else if (suspects_riser(report))
		verdict_say(verdict, "cannot tell: something ran more than usual, but the samples "
				     "do not show that it held anything up");
	else if (has_subject(report) && !waiter && suspects_holder(report))
		verdict_say(verdict, "cannot tell: the process that fired the trigger computed all "
				     "along, as it did before");
	else if (!has_subject(report) && !waiter && full)
		verdict_say(verdict,
			    "cannot tell: there was no idle time on %s, nor before. If that is "
			    "unusual, raise `before`",
			    CPUS_TEXT(report, full));
	else if (trigger_watches_one_cpu(report))
		verdict_say(verdict, "cannot tell: nothing on that CPU ran more than usual");
	else
		verdict_say(verdict, "the CPUs were not the problem as far as samples show: "
				     "nothing ran more than usual");
	if (report->compares && !notes_trigger_is_kernel_bug(&report->notes))
		verdict_say(verdict, ". To see what threads waited for, %s",
			    how_to_see_waits(report));
}

static void say_kernel_is_opaque(struct report *report, const struct load *suspect)
{
	report->culprit = NULL;
	report->focus.why_none = "it may be an interrupt's, and not the thread's";
	begin_unknown(report);
	verdict_say(&report->verdict,
		    "cannot tell: kernel code had %s, and without named kernel stacks an interrupt "
		    "looks like a system call. %s",
		    CPUS_TEXT(report, suspect->stall_cpus),
		    report->names.symbols.kernel.has_symbols ? "Add `call-graph = " FIRST_CALL_GRAPH
							       "`"
							     : "See Lost");
}

/* A thread that is always busy is at fault only if it turned to something that it seldom does. */
static bool turned_to_other_work(const struct report *report)
{
	const struct focus *focus = &report->focus;
	const u64 *function = focus->function_weights, *thread = focus->thread_weights;

	return has_baseline(report) && function[AROUND] > thread[AROUND] / 2 &&
	       function[BEFORE] < thread[BEFORE] / 10;
}

static bool holder_is_at_fault(const struct report *report, const struct load *holder)
{
	/* A load that had the CPU to itself is why these fired, however long it has done so. */
	if (fired_as(report, "cpu") || fired_as(report, "softirq-time") ||
	    fired_as(report, "softirq-latency"))
		return true;
	/* A work item preempts user code, but may have to wait for the kernel's. */
	if (fired_as(report, "workqueue-latency") &&
	    holder->in_kernel > holder->in_stall / 10 * 9 &&
	    holder->usual_in_kernel <= holder->in_baseline / 2)
		return true;
	if (holder->tid == report->notes.trigger.tid && holder->tid != NO_TASK)
		return true;
	return turned_to_other_work(report);
}

static const struct load *heaviest_name(const struct report *report)
{
	const struct load *heaviest = NULL;

	for (const struct load *load = NULL; loads_next(&report->loads, &load);)
		if (load->weights[AROUND] > (heaviest ? heaviest->weights[AROUND] : 0))
			heaviest = load;
	return heaviest;
}

/* A lockup may have begun long before the window. */
static bool is_stuck_in_kernel(const struct report *report, const struct load *load)
{
	return load && share_in_stall(report, load->in_kernel) >= 95;
}

/* With nobody at fault, the stack is that of the subject, or of a thread that changed. */
static void focus_on_witness(struct report *report)
{
	struct focus *focus = &report->focus;
	const struct load *heaviest = heaviest_name(report);
	bool is_profile = !report->trigger || report->options->time || !measures_cpu_time(report) ||
			  (word_index("request reset", report->notes.trigger.kind) >= 0 &&
			   is_about_cpu_time(report));

	focus->load = report->subject;
	if (!focus->load && !has_subject(report) && is_about_cpu_time(report))
		focus->load = suspects_riser(report);
	if (!focus->load && !has_subject(report))
		focus->load = report->stopped;
	/* The little that a waiting thread ran is only its waking up and sending the mark. */
	focus->is_usual = focus->load && focus->load->first_seen &&
			  (focus->load == report->subject || focus->load == report->stopped) &&
			  share_in_stall(report, focus->load->in_stall) < 25;
	if (!focus->load && (is_profile || (!has_subject(report) && is_about_cpu_time(report) &&
					    is_stuck_in_kernel(report, heaviest)))) {
		focus->load = heaviest;
		/* On an idle board, that would be whatever asked for the capture. */
		if (focus->load && report->trigger && weighs_cpu_time(report) &&
		    !scale(focus->load->weights[AROUND] * report->nr_lanes, report->totals[AROUND],
			   20))
			focus->load = NULL;
		focus->is_steady = focus->load && focus->load->in_stall && has_baseline(report) &&
				   mean_share(report, focus->load) >=
					   share_in_stall(report, focus->load->in_stall) * 3 / 4;
	}
	focus->why_none = is_profile ? "the CPUs were all but idle"
			  : report_prefers_waits(&report->notes, &report->waits_verdict)
				  ? "`why` shows where the threads waited"
			  : !is_about_cpu_time(report) ? "what ran has no bearing on this trigger"
			  : has_subject(report)
				  ? "no sample is known to be of the thread that fired the trigger"
				  : "no thread is known to have run more than before";
}

static bool has_stall_with_interrupts_off(const struct report *report)
{
	return !report->culprit && (fired_as(report, "timer-latency") || gap_is_the_stall(report));
}

static int judge_interrupts_off(struct report *report, struct pool *pool)
{
	struct focus *focus = &report->focus;
	const struct gap *gap = &report->gap;
	bool has_gap = gap_is_the_stall(report);
	int error = 0;

	focus->load = has_gap ? thread_that_ended_gap(report) : NULL;
	focus->why_none = "no sample is taken while interrupts are off";
	if (blame_measured_handler(report)) {
		focus->load = NULL;
		return 0;
	}
	if (focus->load) {
		report->culprit = focus->load;
		focus->moment = gap->time.to;
		error = focus_gather(report, pool);
	}
	if (fired_as(report, "timer-latency"))
		blame_interrupts_off(report, report->notes.trigger.cpu,
				     report->trigger - report->notes.trigger.start);
	else
		blame_interrupts_off(report, gap->cpu, range_length(gap->time));
	return error;
}

/* Gathers the suspect's stacks, and blames it if the evidence holds. */
static int judge_suspect(struct report *report, struct pool *pool, const struct load *suspect)
{
	int error;

	report->focus.load = suspect;
	error = focus_gather(report, pool);
	if (!report->culprit && holder_is_at_fault(report, suspect)) {
		report->culprit = suspect;
		report->is_own_fault = load_is_subject(report, suspect);
	}
	if (report->culprit)
		blame_load(report, suspect);
	return error;
}

static const struct load *find_suspect(struct report *report)
{
	const struct load *suspect = report->culprit ? report->culprit : suspects_holder(report);

	/* The trigger says which kind of work it was. */
	if (fired_as(report, "irq-time") ||
	    (fired_as(report, "softirq-time") && suspect && !load_is_interrupt(suspect)))
		suspect = report->culprit = NULL;
	return suspect;
}

static int focus_on_nobody(struct report *report, struct pool *pool)
{
	report->focus = (struct focus){0};
	focus_on_witness(report);
	return report->focus.load ? focus_gather(report, pool) : 0;
}

static int judge_samples(struct report *report, struct pool *pool)
{
	const struct load *suspect = NULL;
	int error = 0;

	if (!is_about_cpu_time(report) || fired_as(report, "timer-latency"))
		report->culprit = NULL;
	if (!is_about_cpu_time(report))
		report->stopped = NULL;
	else if (has_stall_with_interrupts_off(report))
		return judge_interrupts_off(report, pool);
	else
		suspect = find_suspect(report);
	if (suspect && load_is_opaque(report, suspect)) {
		say_kernel_is_opaque(report, suspect);
		return 0;
	}
	if (suspect)
		error = judge_suspect(report, pool, suspect);
	if (error || report->culprit)
		return error;
	if (!blame_measured_handler(report))
		say_nobody_at_fault(report);
	return focus_on_nobody(report, pool);
}

/* `Top` and `Stack` must not point at anybody else than that verdict does. */
static int follow_waits(struct report *report, struct pool *pool)
{
	const struct load *own = report->culprit;

	report->verdict = report->waits_verdict;
	report->culprit = loads_find_thread(&report->loads, report->verdict.tid);
	if (own && load_is_interrupt(own) && verdict_is(&report->verdict, VERDICT_INTERRUPTS))
		report->culprit = own;
	if (!report->culprit ||
	    word_index("running preempted inversion interrupts", report->verdict.kind) < 0 ||
	    report->culprit->in_stall / MIN_SAMPLES < report->sample_ns)
		return focus_on_nobody(report, pool);
	report->focus.load = report->culprit;
	return focus_gather(report, pool);
}

int cause_find(struct report *report, struct pool *pool)
{
	int error;

	if (measures_cpu_time(report) && report->compares)
		suspects_find(report);
	error = report_prefers_waits(&report->notes, &report->waits_verdict)
			? follow_waits(report, pool)
			: judge_samples(report, pool);
	if (!error && notes_trigger_is(&report->notes, "reset") && !report->notes.reset_cause[0] &&
	    !report->notes.panic[0] && !verdict_is(&report->verdict, VERDICT_UNKNOWN))
		verdict_say(&report->verdict, ". Nothing records whether that caused the reset");
	return error;
}
