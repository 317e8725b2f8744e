/* Decides whether the chain explains the period, and gives the verdicts on waits. */
#include "core/analysis/waits/internal.h"
#include "core/api/parse.h"

static void cut_chain(struct trial *trial, struct link *last)
{
	trial->last = last;
	trial->result->nr_links = last - trial->first + 1;
}

static void say_missing_time(struct trial *trial)
{
	const struct tracker *tracker = &trial->analysis->tracker;
	const struct explanation *result = trial->result;
	struct time_range period = result->period;
	u64 hole_end = tracker_holes_in(tracker, period).to;

	cut_chain(trial, trial->first);
	cannot_tell(trial->verdict);
	verdict_say(trial->verdict, "%s of the %s of %s ",
		    DURATION_TEXT(result->parts[STATE_UNKNOWN]),
		    DURATION_TEXT(range_length(period)), trial->first->name);
	if (hole_end > tracker->holes[0].to)
		verdict_say(trial->verdict,
			    "fall where records were lost. More `memory` would help");
	else if (hole_end)
		verdict_say(trial->verdict, "lie before the records begin. A longer `before`, or "
					    "more `memory`, would cover that");
	else if (period.to > tracker->end)
		verdict_say(trial->verdict, "lie after the records end");
	else
		verdict_say(trial->verdict, "are not in the records: it did not exist then, or not "
					    "all CPUs and threads were recorded");
}

/* A stall that recurs in every round is still a stall, unless it may be the thread's sleep. */
static bool is_chronic(const struct trial *trial)
{
	const struct analysis *analysis = trial->analysis;

	return analysis->subject.is_measured &&
	       analysis->focus.total >= range_length(trial->result->period) / 2 &&
	       (trial->first->state <= STATE_RUNNABLE || trial->first->is_lock ||
		trial->first->is_storage || notes_trigger_is(analysis->tracker.notes, "blocked"));
}

static void say_nothing_unusual(struct trial *trial)
{
	cut_chain(trial, trial->first);
	cannot_tell(trial->verdict);
	verdict_say(trial->verdict,
		    "in these %s, %s did nothing that it does not do in its "
		    "ordinary rounds",
		    DURATION_TEXT(range_length(trial->result->period)), trial->first->name);
}

/*
 * Adds another thread of a deadlock to the signature, and returns its own function or NULL. Any of
 * the threads may be the one that complains, so the signature is a sum, in which order is lost.
 */
static const struct frame *sign_party(struct verdict *verdict, const struct link *link)
{
	const struct frame *own = frames_own(link->frames, link->depth);
	struct verdict party;

	verdict_begin(&party, VERDICT_DEADLOCK, link->name, link->tid);
	verdict_blame(&party, link->frames, own ? link->depth : 0);
	verdict->signature += party.signature;
	return own;
}

static void judge_deadlock(struct trial *trial)
{
	struct verdict *verdict = trial->verdict;
	const struct frozen_thread *last =
		frozen_find(&trial->analysis->tracker.frozen, trial->last->tid);
	const struct link *owner = trial->last;

	while (owner > trial->first && !(last && owner->tid == last->owner))
		owner--;
	accuse(trial, VERDICT_DEADLOCK, "deadlock", owner);
	verdict_say(verdict, "%s", owner->name);
	say_function(trial);
	for (const struct link *link = owner + 1; link <= trial->last; link++) {
		const struct frame *own = sign_party(verdict, link);

		verdict_say(verdict, " waits for a lock of %s, which%s%s", link->name,
			    own ? " in " : "", own ? FRAME_TEXT(own) : "");
	}
	verdict_say(verdict, " waits for a lock of %s",
		    owner == trial->last ? "its own" : owner->name);
	if (owner != trial->first)
		verdict_say(verdict, "; %s is stuck behind it", trial->first->name);
}

static u64 futex_of(const struct trial *trial, const struct link *link)
{
	const struct frozen_thread *frozen =
		frozen_find(&trial->analysis->tracker.frozen, link->tid);

	return frozen ? frozen->futex : 0;
}

/* Keeps the peers that wait for a mutex too. Returns whether one waits for another mutex. */
static bool sift_peers(struct trial *trial)
{
	struct explanation *result = trial->result;
	u64 futex = futex_of(trial, trial->last);
	bool is_crosswise = false;
	u32 kept = 0;

	for (u32 i = 0; i < result->nr_peers && trial->last->is_lock; i++) {
		if (!result->peers[i].is_lock)
			continue;
		is_crosswise |= !futex || futex_of(trial, &result->peers[i]) != futex;
		result->peers[kept++] = result->peers[i];
	}
	result->nr_peers = kept;
	return is_crosswise;
}

static void judge_ownerless_deadlock(struct trial *trial)
{
	accuse(trial, VERDICT_DEADLOCK, "probably a deadlock", trial->last);
	verdict_say(trial->verdict, "%s", trial->last->name);
	say_function(trial);
	for (u32 i = 0; i < trial->result->nr_peers; i++) {
		const struct link *peer = &trial->result->peers[i];
		const struct frame *own = sign_party(trial->verdict, peer);

		verdict_say(trial->verdict, "%s%s%s%s",
			    i + 1 < trial->result->nr_peers ? ", " : " and ", peer->name,
			    own ? " in " : "", own ? FRAME_TEXT(own) : "");
	}
	verdict_say(trial->verdict, " still wait for mutexes whose owners are not known");
	give_hint(trial,
		  "a mutex with PTHREAD_PRIO_INHERIT or PTHREAD_MUTEX_ERRORCHECK records its "
		  "owner");
}

/* The first application thread whose wait is for storage, or is ended by the file system's. */
static struct link *storage_link(const struct trial *trial)
{
	for (struct link *link = trial->first; link <= trial->last; link++) {
		if (link < trial->last && !name_is_kernel_helper(link[1].name))
			continue;
		if (link->is_storage || (link < trial->last && starts_with(link[1].name, "jbd2/")))
			return link;
	}
	return NULL;
}

static void judge_storage(struct trial *trial, struct link *link)
{
	trial->last = link;
	accuse(trial, VERDICT_STORAGE, "storage", link);
	say_chain(trial);
	verdict_say(trial->verdict, "%s %s for storage%s",
		    link->end == NOT_ENDED ? "has waited" : "waited", DURATION_TEXT(link->time),
		    link->is_fault ? " (a major page fault)" : "");
	say_function(trial);
	say_usual(trial);
}

static void judge_wait(struct trial *trial)
{
	const struct link *link = trial->last;
	struct verdict *verdict = trial->verdict;
	bool slept = link->is_sleep || (!link->object[0] && link->state == STATE_WAITING &&
					link->end == ENDED_BY_INTERRUPT);

	accuse(trial, VERDICT_WAITING, "waiting", link);
	say_chain(trial);
	verdict_say(verdict, "%s%s %s%s", link->end == NOT_ENDED ? "has " : "",
		    slept ? "slept" : "waited", link->began_earlier ? "at least " : "",
		    DURATION_TEXT(link->time));
	if (!slept && link->object[0])
		verdict_say(verdict, " on %s", link->object);
	else if (link->state == STATE_BLOCKED)
		verdict_say(verdict, " in state D");
	if (link->wchan[0] && (link->state == STATE_BLOCKED || !verdict->function[0]))
		verdict_say(verdict, " (%s)", link->wchan);
	say_function(trial);
	if (!verdict->function[0])
		verdict_sign(verdict, link->object);
	if (link->end == NOT_ENDED)
		verdict_say(verdict, ", and still does");
	else if (link->end != ENDED_BY_INTERRUPT || link->is_network)
		verdict_say(verdict, "; the capture cannot tell for whom");
	else if (!slept)
		verdict_say(verdict, ", until a timer or a device woke it");
	say_usual(trial);
}

static void judge_lost_trail(struct trial *trial)
{
	cannot_tell(trial->verdict);
	say_chain(trial);
	verdict_say(trial->verdict, "is missing from the records for most of that time");
}

/* With no rounds to compare with, a sleep may be the one that the thread has in every round. */
static bool may_be_usual_sleep(const struct trial *trial)
{
	const struct link *link = trial->first;

	return link == trial->last && link->state == STATE_WAITING &&
	       (link->is_sleep || (link->end == ENDED_BY_INTERRUPT && !link->object[0])) &&
	       link->end != NOT_ENDED && !trial->analysis->focus.has_rounds;
}

static void say_sleep_unjudged(struct trial *trial)
{
	cannot_tell(trial->verdict);
	verdict_say(trial->verdict,
		    "%s slept %s, and the records hold no other round to show whether that is "
		    "usual. A longer `before` would",
		    trial->first->name, DURATION_TEXT(trial->first->time));
}

/* The largest part of a delay may be one that every round has, with the excess elsewhere. */
static bool may_be_ordinary(const struct trial *trial, u64 time)
{
	const struct focus *focus = &trial->analysis->focus;

	return time <
	       focus->ordinary + MIN(focus->ordinary / 8, (focus->total - focus->ordinary) / 4);
}

/* Of the thread at the chain's end, or of the one that had its CPU. */
static u64 time_of_suspect(const struct trial *trial)
{
	const struct ending *ending = &trial->analysis->ending;
	u64 time = trial->last->time;

	return ending->rival.time && ending->rivals_time >= time / 2 ? ending->rival.time : time;
}

static void say_excess_unfound(struct trial *trial)
{
	const struct focus *focus = &trial->analysis->focus;

	cut_chain(trial, trial->first);
	cannot_tell(trial->verdict);
	verdict_say(trial->verdict, "%s waited %s, usually %s, and nothing singles out the excess",
		    trial->first->name, DURATION_TEXT(focus->total),
		    DURATION_TEXT(focus->ordinary));
}

static bool is_uncovered(const struct trial *trial)
{
	const struct focus *focus = &trial->analysis->focus;
	const struct tracker *tracker = &trial->analysis->tracker;
	const u64 *parts = trial->result->parts;

	if (trial->first->state == STATE_UNKNOWN)
		return true;
	/* A state that lasts through all the records is the stall, wherever it began. */
	if (trial->first->end == NOT_ENDED && trial->first->began_earlier && !focus->is_usual &&
	    tracker_holes_in(tracker, trial->result->period).to == tracker->holes[0].to)
		return false;
	return parts[STATE_UNKNOWN] >
	       (focus->is_usual ? range_length(trial->result->period) / 4 : focus->total);
}

static void judge_chain(struct trial *trial)
{
	struct link *storage = storage_link(trial);
	enum thread_state state = trial->last->state;
	/* A journal's thread often queues for a CPU. That counts only if it is most of the wait. */
	bool is_starved = state == STATE_RUNNABLE && trial->last->time > trial->first->time / 2;

	if (trial->analysis->ending.is_cycle)
		judge_deadlock(trial);
	else if (sift_peers(trial))
		judge_ownerless_deadlock(trial);
	else if (storage && !is_starved && !may_be_ordinary(trial, storage->time))
		judge_storage(trial, storage);
	else if (state >= STATE_UNKNOWN)
		judge_lost_trail(trial);
	else if (judge_interrupts(trial))
		return;
	else if (may_be_ordinary(trial, time_of_suspect(trial)))
		say_excess_unfound(trial);
	else if (state == STATE_RUNNING)
		judge_running(trial);
	else if (state == STATE_RUNNABLE)
		judge_runnable(trial);
	else if (may_be_usual_sleep(trial))
		say_sleep_unjudged(trial);
	else
		judge_wait(trial);
}

/* The worst thing that happened to the thread may still leave most of its stall unexplained. */
static void say_if_minor(struct trial *trial)
{
	const struct explanation *result = trial->result;
	u64 recorded = range_length(result->period) - result->parts[STATE_UNKNOWN];

	if (trial->analysis->subject.is_measured && !verdict_is(trial->verdict, VERDICT_UNKNOWN) &&
	    trial->last->time < recorded / 4)
		verdict_say(trial->verdict, ". That is only a small part of the %s",
			    DURATION_TEXT(range_length(result->period)));
}

void judge(struct analysis *analysis, struct evidence *evidence)
{
	struct explanation *result = analysis->result;
	struct trial trial = {analysis,      evidence,
			      result,        &result->verdict,
			      result->links, &result->links[result->nr_links - 1]};

	if (is_uncovered(&trial))
		say_missing_time(&trial);
	else if (analysis->focus.is_usual && !is_chronic(&trial))
		say_nothing_unusual(&trial);
	else
		judge_chain(&trial);
	say_if_minor(&trial);
	if (!verdict_is(trial.verdict, VERDICT_DEADLOCK) && !trial.last->is_lock)
		result->nr_peers = 0;
	result->is_guess = analysis->subject.is_guess;
	if (result->is_guess)
		verdict_say(trial.verdict, " (the thread is a guess)");
}
