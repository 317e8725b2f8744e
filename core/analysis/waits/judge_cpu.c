/* The verdicts for a chain that ends on a CPU, or in its run queue. */
#include "core/analysis/waits/internal.h"
#include "core/api/parse.h"

#define LONGEST_SLICE (24 * NS_PER_MS) /* that the fair scheduler gives by default */

static struct link *append(struct trial *trial, const struct link *link)
{
	struct link *appended = &trial->result->links[trial->result->nr_links++];

	*appended = *link;
	return appended;
}

/* The interrupted thread is a bystander, so it loses its name and its frames. */
static void accuse_interrupts(struct trial *trial, struct link *link, const char *thread, u32 tid)
{
	const struct frame *handler = frames_handler(link->frames, link->depth);
	u32 depth = 0;

	verdict_begin(trial->verdict, VERDICT_INTERRUPTS, thread, tid);
	verdict_blame(trial->verdict, handler ? handler : link->frames, MIN(link->depth, 1));
	while (depth < link->depth && link->frames[depth].is_kernel)
		depth++;
	link->depth = handler ? (u32)(handler - link->frames) + 2 : depth;
	trial->result->culprit = link;
	verdict_say(trial->verdict, "interrupts: ");
	say_chain(trial);
	verdict_say(trial->verdict, "lost ");
}

/* The first sample after a gap lands where interrupts came back on. */
static void skip_unlocking(struct link *gap)
{
	while (gap->depth > 1 && (strstr(gap->frames->function->name, "_unlock_irq") ||
				  strstr(gap->frames->function->name, "local_irq_"))) {
		gap->frames++;
		gap->depth--;
	}
}

/* After a long handler, it lands in whatever that had interrupted. */
static bool shows_who_disabled(const struct link *gap)
{
	if (!gap->tid || !gap->depth || !gap->frames->is_kernel)
		return false;
	for (u32 i = 0; i < gap->depth; i++)
		if (strstr(gap->frames[i].function->name, "irq_exit"))
			return false;
	return true;
}

static void judge_gap(struct trial *trial)
{
	struct link *gap = &trial->evidence->gap;
	bool is_known = shows_who_disabled(gap);

	if (!is_known)
		gap->depth = 0;
	skip_unlocking(gap);
	accuse_interrupts(trial, gap, is_known ? gap->name : "", is_known ? gap->tid : NO_TASK);
	verdict_say(trial->verdict, "%s while CPU %d had interrupts off", DURATION_TEXT(gap->time),
		    gap->cpu);
	say_function(trial);
	if (is_known) {
		verdict_say(trial->verdict, ", for %s", gap->name);
		return;
	}
	verdict_say(trial->verdict, ", or was taken by firmware or a hypervisor");
	give_hint(trial,
		  "`event = irq:irq_handler_entry,irq:irq_handler_exit` would name a handler");
}

static void judge_handler(struct trial *trial, struct link *link, u64 time, bool is_thread)
{
	const struct evidence *evidence = trial->evidence;
	const char *name = is_thread                       ? link->name
			   : evidence->irq_time > time / 2 ? evidence->irq_name
							   : "";

	accuse_interrupts(trial, link, is_thread ? link->name : "",
			  is_thread ? link->tid : NO_TASK);
	if (!is_thread)
		verdict_sign_bytes(trial->verdict, name, strlen(name));
	verdict_say(trial->verdict, "%s on CPU %d to %s%s", DURATION_TEXT(time), trial->last->cpu,
		    is_thread ? ""
		    : name[0] ? "the handler of "
			      : "a softirq or handler",
		    name);
	say_function(trial);
}

bool judge_interrupts(struct trial *trial)
{
	struct evidence *evidence = trial->evidence;
	const struct link *rival = &trial->analysis->ending.rival;
	struct link *last = trial->last, *handler = &evidence->gap;
	u64 half = last->time / 2;

	if (state_is_wait(last->state) && last->end != ENDED_BY_INTERRUPT)
		return false;
	if (rival->time > half && name_is_interrupt_thread(rival->name)) {
		handler = append(trial, rival);
		if (!choose_stack(evidence, handler, rival, true))
			choose_stack(evidence, handler, rival, false);
		judge_handler(trial, handler, rival->time, true);
		return true;
	}
	if (evidence->gap.time > half && evidence->irq_time <= half) {
		judge_gap(trial);
		return true;
	}
	handler->depth = 0;

	u32 count = choose_stack(evidence, handler, NULL, true);

	if (evidence->irq_time > half)
		judge_handler(trial, handler, evidence->irq_time, false);
	else if (count > evidence->samples.count / 2)
		judge_handler(trial, handler, last->time / evidence->samples.count * count, false);
	else
		return false;
	return true;
}

void judge_running(struct trial *trial)
{
	const char *kind = trial->last == trial->first ? VERDICT_RUNNING : VERDICT_WAITING;

	choose_running_stack(trial);
	if (trial->evidence->has_sampling && !trial->last->depth)
		give_hint(trial,
			  "no function stands out; a higher `freq` or more `memory` may help");
	accuse(trial, kind, kind, trial->last);
	say_chain(trial);
	verdict_say(trial->verdict, "computed for %s", DURATION_TEXT(trial->last->time));
	if (trial->analysis->focus.ordinary && trial->last->depth)
		verdict_say(trial->verdict, ", of which the extra part was");
	say_function(trial);
	say_usual(trial);
}

static void accuse_limit(struct trial *trial, const char *limit)
{
	verdict_begin(trial->verdict, VERDICT_THROTTLED, trial->last->name, trial->last->tid);
	verdict_sign(trial->verdict, limit);

	/* Where a thread runs out of time is chance, so its function is not signed. */
	u32 signature = trial->verdict->signature;

	verdict_blame(trial->verdict, trial->last->frames,
		      frames_own(trial->last->frames, trial->last->depth) ? trial->last->depth : 0);
	trial->verdict->signature = signature;
	trial->result->culprit = trial->last;
	verdict_say(trial->verdict, "throttled: ");
	say_chain(trial);
	verdict_say(trial->verdict, "was held back %s", DURATION_TEXT(trial->last->time));
	say_function(trial);
	verdict_say(trial->verdict, " by %s", limit);
}

static bool has_user_sample(const struct evidence *evidence)
{
	u32 count = 0;

	for (u32 i = 0; i < evidence->samples.count; i++)
		count +=
			evidence->samples.at[i].depth && !evidence->samples.at[i].frames->is_kernel;
	return count > evidence->samples.count / 2;
}

/* The CPU idled, and it was awake: so the scheduler had decided against the thread. */
static bool was_left_waiting(const struct trial *trial)
{
	return trial->analysis->ending.rivals_time < trial->last->time / 2 &&
	       (trial->evidence->was_passed_over || trial->evidence->samples.count > 1);
}

/* No tracepoint tells of it. A lower priority that stays in the kernel may just not yield. */
static bool judge_rt_throttling(struct trial *trial)
{
	const struct frozen *frozen = &trial->analysis->tracker.frozen;
	const struct link *rival = &trial->analysis->ending.rival;
	bool is_deadline = trial->last->priority == DEADLINE_PRIORITY;
	int lower_class = is_deadline ? 0 : FIRST_ORDINARY_PRIORITY;

	if (!was_left_waiting(trial) &&
	    !(rival->time && rival->priority >= lower_class &&
	      (trial->evidence->was_passed_over || has_user_sample(trial->evidence))))
		return false;
	if (is_deadline) {
		accuse_limit(trial, "its SCHED_DEADLINE runtime");
		return true;
	}
	accuse_limit(trial, "the real-time limit, sched_rt_runtime_us");
	if (frozen->rt_runtime && frozen->rt_runtime < frozen->rt_period)
		verdict_say(trial->verdict, " (%s in %s)", DURATION_TEXT(frozen->rt_runtime),
			    DURATION_TEXT(frozen->rt_period));
	give_hint(trial, "real-time threads must leave some of each second to the others");
	return true;
}

/* Whether most of its time in the run queue came in stretches of at least this length. */
static bool waited_in_stretches(const struct trial *trial, u64 length)
{
	const struct pieces *pieces = &trial->analysis->ending.pieces;
	u64 sum = 0;

	for (u32 i = 0; i < pieces->count; i++)
		if (range_length(pieces->at[i].range) >= length)
			sum += range_length(pieces->at[i].range);
	return sum > trial->last->time / 2;
}

/* An equal that runs in user space would have had to give way much sooner. */
static bool was_treated_unfairly(const struct trial *trial)
{
	const struct ending *ending = &trial->analysis->ending;

	return ending->rival.time && ending->rival.priority >= trial->last->priority &&
	       has_user_sample(trial->evidence) &&
	       waited_in_stretches(trial, (ending->nr_rivals + 1) * LONGEST_SLICE);
}

/* On a busy CPU, a quota looks like preemption. Only cpu.stat can tell them apart. */
static bool judge_cgroup(struct trial *trial)
{
	const struct frozen_thread *limit =
		frozen_find(&trial->analysis->tracker.frozen, trial->last->tid);
	bool has_limit = limit && limit->quota && limit->throttled >= trial->last->time / 2;

	if (was_left_waiting(trial) ||
	    (has_limit && trial->analysis->ending.rival.priority >= FIRST_ORDINARY_PRIORITY &&
	     (waited_in_stretches(trial, less_or_zero(limit->quota_period, limit->quota) / 4) ||
	      was_treated_unfairly(trial)))) {
		accuse_limit(trial, "cpu.max");
		if (has_limit)
			verdict_say(trial->verdict, " of %s (%s in %s)", limit->cgroup,
				    DURATION_TEXT(limit->quota),
				    DURATION_TEXT(limit->quota_period));
		else
			verdict_say(trial->verdict, " of its cgroup");
		return true;
	}
	if (limit || !was_treated_unfairly(trial))
		return false;
	cannot_tell(trial->verdict);
	say_chain(trial);
	verdict_say(trial->verdict,
		    "waited %s for a CPU, more than fair sharing explains. A cgroup's cpu.max or "
		    "weight would",
		    DURATION_TEXT(trial->last->time));
	give_hint(trial, "with `sched = yes` and a trigger that names the process, a capture holds "
			 "its cpu.stat");
	return true;
}

static void say_rivals(struct trial *trial, const struct link *rival)
{
	const struct ending *ending = &trial->analysis->ending;
	const struct link *last = trial->last;

	verdict_say(trial->verdict, "waited %s for CPU %d, ", DURATION_TEXT(last->time), last->cpu);
	if (ending->nr_rivals > 1 && ending->longest_rival < last->time * 2 / 3)
		verdict_say(trial->verdict, "which %u%s threads shared; %s%s had %s",
			    ending->nr_rivals,
			    ending->nr_rivals == MAX_COUNTED_RIVALS ? " or more" : "", rival->name,
			    PRIORITY_TEXT(rival), DURATION_TEXT(rival->time));
	else
		verdict_say(trial->verdict, "which %s%s had", rival->name, PRIORITY_TEXT(rival));
	say_function(trial);
}

/* Returns the waiter that outranks the rival, although the thread it waits for does not. */
static const struct link *inverted_link(const struct trial *trial, const struct link *rival)
{
	if (rival->priority > trial->last->priority)
		return NULL;
	for (const struct link *link = trial->first; link < trial->last; link++)
		if (link->priority < rival->priority)
			return link;
	return NULL;
}

static void judge_rival(struct trial *trial)
{
	struct link *rival = append(trial, &trial->analysis->ending.rival), *last = trial->last;
	const struct link *inverted = inverted_link(trial, rival);

	choose_stack(trial->evidence, rival, rival, false);
	accuse(trial, inverted ? VERDICT_INVERSION : VERDICT_PREEMPTED,
	       inverted ? "priority inversion" : "preempted", rival);
	say_chain(trial);
	if (!inverted) {
		say_rivals(trial, rival);
		if (last->priority < FIRST_ORDINARY_PRIORITY && rival->priority > last->priority)
			give_hint(trial,
				  "%s has the lower priority, but the kernel did not preempt it",
				  rival->name);
		return;
	}
	verdict_sign(trial->verdict, last->name);
	verdict_say(trial->verdict, "%s%s kept off CPU %d", rival->name, PRIORITY_TEXT(rival),
		    last->cpu);
	say_function(trial);
	if (last[-1].is_lock || last[-1].is_futex)
		give_hint(trial, "a mutex with PTHREAD_PRIO_INHERIT would have lifted %s",
			  last->name);
}

void judge_runnable(struct trial *trial)
{
	const struct link *last = trial->last;

	if (last->priority < FIRST_ORDINARY_PRIORITY ? judge_rt_throttling(trial)
						     : judge_cgroup(trial))
		return;
	if (trial->analysis->ending.rivals_time >= last->time / 2 &&
	    trial->analysis->ending.rival.time) {
		judge_rival(trial);
		return;
	}
	cannot_tell(trial->verdict);
	say_chain(trial);
	verdict_say(trial->verdict, "waited %s for %s", DURATION_TEXT(last->time),
		    last->cpu < 0 ? "a CPU, and the records do not show which"
				  : "an idle CPU: it was slow to wake, or had interrupts off");
}
