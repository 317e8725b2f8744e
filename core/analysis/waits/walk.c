/*
 * Follows the chain. While a thread waited, its waker's time within the same bounds takes the place
 * of its own. Each link is the state in which that waker spent most of this time.
 */
#include "core/analysis/waits/internal.h"

struct walk {
	struct analysis *analysis;
	const struct tracker *tracker;
	const struct steps *steps;
	struct pieces bounds;  /* whose time to look at, and when */
	struct pieces *pieces; /* what was found in them */
	u64 *by_name;          /* a sum for each name */

	/* Of the last scan. */
	u64 by_state[THREAD_STATES];
	bool saw_deadlock;

	struct link links[MAX_LINKS];
	u32 nr_links;
	struct {
		u32 id;
		u64 time;
	} rivals[MAX_COUNTED_RIVALS];
};

struct walk *walk_new(struct analysis *analysis, const struct steps *steps, struct pool *pool)
{
	struct walk *walk = pool_alloc(pool, sizeof(*walk));

	if (!walk)
		return NULL;
	walk->analysis = analysis;
	walk->tracker = &analysis->tracker;
	walk->steps = steps;
	walk->pieces = &analysis->ending.pieces;
	walk->by_name = pool_alloc(pool, walk->tracker->table.capacity * sizeof(u64));
	return walk->by_name ? walk : NULL;
}

static void clear_names(struct walk *walk)
{
	memset(walk->by_name, 0, walk->tracker->table.nr_names * sizeof(u64));
}

static u32 index_of_largest(const u64 *sums, u32 count)
{
	u32 largest = 0;

	for (u32 i = 1; i < count; i++)
		if (sums[i] > sums[largest])
			largest = i;
	return largest;
}

static u32 heaviest_name(const struct walk *walk)
{
	return index_of_largest(walk->by_name, walk->tracker->table.nr_names);
}

static void add_piece(struct pieces *pieces, struct piece_of_step piece)
{
	u32 at = pieces->count;

	if (at == MAX_PIECES)
		return;
	for (pieces->count++; at && pieces->at[at - 1].range.from > piece.range.from; at--)
		pieces->at[at] = pieces->at[at - 1];
	pieces->at[at] = piece;
}

#define ANY_WAKER (~0U)

static bool is_wanted(const struct walk *walk, const struct thread_step *step,
		      enum thread_state state, u32 waker_name)
{
	const struct analysis *analysis = walk->analysis;

	if (step->state != state || (waker_name != ANY_WAKER && step->waker_name != waker_name) ||
	    (walk->saw_deadlock && !step->is_deadlocked))
		return false;
	return walk->nr_links || !state_is_wait(state) || analysis->subject.is_script ||
	       step->place == analysis->focus.place;
}

/* Sums the time in the bounds by state. Of the wanted steps it also keeps the pieces. */
static void scan(struct walk *walk, enum thread_state state, u32 waker_name)
{
	const struct pieces *bounds = &walk->bounds;

	memset(walk->by_state, 0, sizeof(walk->by_state));
	clear_names(walk);
	walk->pieces->count = 0;
	for (u32 index = 0; index < walk->steps->count; index++) {
		const struct thread_step *step = &walk->steps->kept[index];
		struct time_range range = steps_range_of(walk->steps, step);

		for (u32 i = pieces_first_after(bounds, range.from);
		     i < bounds->count && bounds->at[i].range.from < range.to; i++) {
			if (bounds->at[i].id != step->id)
				continue;

			struct time_range shared = range_overlap(bounds->at[i].range, range);

			walk->by_state[step->state] += range_length(shared);
			walk->saw_deadlock |= step->is_deadlocked && state == STATE_UNKNOWN;
			if (!is_wanted(walk, step, state, waker_name))
				continue;
			walk->by_name[step->waker_name] += range_length(shared);
			add_piece(walk->pieces,
				  (struct piece_of_step){shared, step->waker, index, step->cpu});
		}
	}
}

static u64 total_of(const struct pieces *pieces)
{
	u64 sum = 0;

	for (u32 i = 0; i < pieces->count; i++)
		sum += range_length(pieces->at[i].range);
	return sum;
}

/* A thread that ended in a deadlock matters for that, whatever it did before. */
static enum thread_state main_state(struct walk *walk)
{
	u64 unknown = total_of(&walk->bounds);

	walk->saw_deadlock = false;
	scan(walk, STATE_UNKNOWN, ANY_WAKER);
	for (int state = 0; state < THREAD_STATES; state++)
		unknown = less_or_zero(unknown, walk->by_state[state]);
	walk->by_state[STATE_UNKNOWN] = unknown;
	return walk->saw_deadlock ? STATE_WAITING : index_of_largest(walk->by_state, THREAD_STATES);
}

static void set_name(struct link *link, const struct tracker *tracker, u32 name)
{
	memcpy(link->name, tracker_name(tracker, name), COMM_SIZE);
}

void link_describe(struct link *link, const struct tracker *tracker, const struct thread_step *step)
{
	set_name(link, tracker, step->name);
	link->id = step->id;
	link->tid = step->tid;
	link->priority = step->priority;
	link->cpu = step->cpu == NO_CPU ? -1 : step->cpu;
	link->state = step->state;
	link->end = step->end;
	link->began_earlier = step->began_earlier;
	link->slept_at = step->slept_at;
}

static const struct thread_step *longest_step(const struct walk *walk)
{
	const struct piece_of_step *longest = walk->pieces->at;

	for (u32 i = 1; i < walk->pieces->count; i++)
		if (range_length(walk->pieces->at[i].range) > range_length(longest->range))
			longest = &walk->pieces->at[i];
	return walk->pieces->count ? &walk->steps->kept[longest->step] : NULL;
}

/* The whole of the wait was for whoever ended it. */
static const struct thread_step *link_to_last_waker(struct walk *walk, struct link *link)
{
	const struct thread_step *last =
		&walk->steps->kept[walk->pieces->at[walk->pieces->count - 1].step];

	for (u32 i = 0; i < walk->pieces->count; i++)
		walk->pieces->at[i].id = last->waker;
	link_describe(link, walk->tracker, last);
	link->time = total_of(walk->pieces);
	return last;
}

/*
 * Wakers count together by name, as the workers of a pool or the runs of a program should. Returns
 * a step if its waker is to be followed.
 */
static const struct thread_step *fill_link(struct walk *walk, struct link *link,
					   enum thread_state state, u32 waker_name)
{
	bool is_scattered = false;

	scan(walk, state, waker_name);
	if (waker_name == ANY_WAKER) {
		waker_name = heaviest_name(walk);

		enum awaited awaited =
			awaited_find(walk->tracker, walk->steps, walk->pieces, waker_name);

		if (awaited == LAST_WAKER)
			return link_to_last_waker(walk, link);
		is_scattered = awaited == UNKNOWN_WAKER ||
			       walk->by_name[waker_name] < total_of(walk->pieces) / 3;
		if (!is_scattered)
			scan(walk, state, waker_name);
	}

	const struct thread_step *step = longest_step(walk);

	if (!step)
		return NULL;
	link_describe(link, walk->tracker, step);
	link->time = is_scattered ? total_of(walk->pieces) : walk->by_name[waker_name];
	if (is_scattered)
		link->end = ENDED_UNSEEN;
	return step->waker && !is_scattered ? step : NULL;
}

/* Only a picture needs to know when each link held, so a board has no code for this. */
static struct link_spans *fresh_spans(const struct walk *walk)
{
	struct link_spans *spans = NULL;

#if CONFIG_WAITS_SPANS
	if (walk->analysis->result->spans) {
		spans = &walk->analysis->result->spans[walk->nr_links];
		spans->count = 0;
	}
#endif
	return spans;
}

static void add_span(struct link_spans *spans, struct time_range range)
{
	if (range_length(range) && spans->count < MAX_SPANS)
		spans->at[spans->count++] = range;
}

static void keep_spans(const struct walk *walk, const struct pieces *pieces)
{
	struct link_spans *spans = fresh_spans(walk);

	for (u32 i = 0; spans && i < pieces->count; i++)
		add_span(spans, pieces->at[i].range);
}

static bool is_in_chain(const struct walk *walk, u32 id)
{
	for (u32 i = 0; i < walk->nr_links; i++)
		if (walk->links[i].id == id)
			return true;
	return false;
}

static void bound_by_focus(struct walk *walk)
{
	const struct analysis *analysis = walk->analysis;

	walk->nr_links = 0;
	walk->saw_deadlock = false;
	walk->bounds.count = 1;
	walk->bounds.at[0].range = analysis->focus.range;
	walk->bounds.at[0].id = analysis->subject.id;
}

/* A kernel thread that was idle only passed an interrupt on: its own sleep is no cause. */
static bool only_relayed(const struct thread_step *waited, const struct tracker *tracker,
			 enum thread_state state)
{
	return state == STATE_WAITING &&
	       name_is_kernel_helper(tracker_name(tracker, waited->waker_name));
}

static void follow(struct walk *walk, u32 first_waker)
{
	const struct subject *subject = &walk->analysis->subject;
	enum thread_state state = walk->analysis->focus.state;
	struct link next = {.tid = subject->tid, .id = subject->id};
	u32 name = subject->name;

	for (bound_by_focus(walk);; first_waker = ANY_WAKER) {
		struct link *link = &walk->links[walk->nr_links];

		*link = next;
		link->state = STATE_UNKNOWN;
		link->priority = DEFAULT_PRIORITY;
		link->time = total_of(&walk->bounds);
		set_name(link, walk->tracker, name);

		const struct thread_step *step = fill_link(walk, link, state, first_waker);

		if (IS_ENABLED(CONFIG_WAITS_SPANS))
			keep_spans(walk, walk->pieces->count ? walk->pieces : &walk->bounds);
		if (++walk->nr_links == MAX_LINKS || !step)
			return;
		if (is_in_chain(walk, step->waker)) {
			walk->analysis->ending.is_cycle = step->is_deadlocked;
			return;
		}
		walk->bounds = *walk->pieces;
		state = main_state(walk);
		if (only_relayed(step, walk->tracker, state)) {
			*walk->pieces = walk->bounds;
			link->end = ENDED_BY_INTERRUPT;
			return;
		}
		next = (struct link){.tid = NO_TASK, .id = step->waker};
		name = step->waker_name;
	}
}

static void count_rival(struct walk *walk, struct ending *ending, u32 id, u64 time)
{
	u32 i = 0;

	while (i < ending->nr_rivals && walk->rivals[i].id != id)
		i++;
	if (i == MAX_COUNTED_RIVALS)
		return;
	ending->nr_rivals += i == ending->nr_rivals;
	walk->rivals[i].id = id;
	walk->rivals[i].time += time;
	ending->longest_rival = MAX(ending->longest_rival, walk->rivals[i].time);
}

static u64 time_as_rival(const struct walk *walk, const struct thread_step *step)
{
	if (step->state != STATE_RUNNING)
		return 0;
	return pieces_overlap(walk->pieces, steps_range_of(walk->steps, step), step->cpu);
}

static void keep_rival_spans(const struct walk *walk, u32 name)
{
	const struct pieces *pieces = walk->pieces;
	struct link_spans *spans = fresh_spans(walk);

	for (u32 index = 0; spans && index < walk->steps->count; index++) {
		const struct thread_step *step = &walk->steps->kept[index];
		struct time_range range = steps_range_of(walk->steps, step);

		if (step->name != name || step->state != STATE_RUNNING)
			continue;
		for (u32 i = pieces_first_after(pieces, range.from);
		     i < pieces->count && pieces->at[i].range.from < range.to; i++)
			if (pieces->at[i].cpu == step->cpu)
				add_span(spans, range_overlap(pieces->at[i].range, range));
	}
}

/* Time on a run queue is charged to whoever had that CPU. */
static void find_rivals(struct walk *walk, struct ending *ending)
{
	const struct thread_step *first = walk->steps->kept, *end = first + walk->steps->count;
	u32 name;
	u64 longest = 0;

	clear_names(walk);
	for (const struct thread_step *step = first; step < end; step++) {
		u64 time = time_as_rival(walk, step);

		walk->by_name[step->name] += time;
		ending->rivals_time += time;
		if (time)
			count_rival(walk, ending, step->id, time);
	}
	name = heaviest_name(walk);
	ending->rival.time = walk->by_name[name];
	if (IS_ENABLED(CONFIG_WAITS_SPANS))
		keep_rival_spans(walk, name);
	for (const struct thread_step *step = first; step < end; step++) {
		u64 time = step->name == name ? time_as_rival(walk, step) : 0;

		if (time > longest) {
			longest = time;
			link_describe(&ending->rival, walk->tracker, step);
		}
	}
}

/* A child wakes its parent as it exits, so a script's wakers are its steps. */
static void find_stages(struct walk *walk, struct explanation *result)
{
	u32 names[MAX_STAGES], count = 0;

	bound_by_focus(walk);
	scan(walk, STATE_WAITING, ANY_WAKER);
	walk->by_name[NO_NAME] = 0;
	while (count < MAX_STAGES && (names[count] = heaviest_name(walk)) != NO_NAME)
		walk->by_name[names[count++]] = 0;
	for (result->nr_stages = 0; result->nr_stages < count; result->nr_stages++) {
		struct stage *stage = &result->stages[result->nr_stages];

		follow(walk, names[result->nr_stages]);

		const struct link *last = &walk->links[walk->nr_links - 1];

		memcpy(stage->name, tracker_name(walk->tracker, names[result->nr_stages]),
		       COMM_SIZE);
		memcpy(stage->last, last->name, COMM_SIZE);
		stage->time = walk->links[0].time;
		stage->last_time = last->time;
		stage->state = last->state == STATE_WAITING && last->end == ENDED_BY_INTERRUPT
				       ? STATE_SLEEPING
				       : last->state;
	}
	follow(walk, count ? names[0] : ANY_WAKER);
}

void walk_chain(struct walk *walk)
{
	struct analysis *analysis = walk->analysis;
	struct explanation *result = analysis->result;

	if (analysis->subject.is_script && analysis->focus.state == STATE_WAITING)
		find_stages(walk, result);
	else
		follow(walk, ANY_WAKER);
	memcpy(result->links, walk->links, sizeof(walk->links));
	result->nr_links = walk->nr_links;
	if (result->links[result->nr_links - 1].state == STATE_RUNNABLE)
		find_rivals(walk, &analysis->ending);
}
