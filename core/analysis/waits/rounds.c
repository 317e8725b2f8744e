/*
 * Compares the subject's period with its ordinary rounds, to find what is unusual in it. A round is
 * some running, some time on a run queue, and one wait. Waits are told apart by their stacks.
 */
#include "core/analysis/waits/internal.h"

#define MAX_SERIES      16
#define KEPT_LENGTHS    32
#define FIRST_WAIT      2  /* the series before it are STATE_RUNNING and STATE_RUNNABLE */
#define ENOUGH_ROUNDS   3  /* outside the period; with fewer, those inside it serve */
#define RARE            8  /* a wait in fewer than one of so many rounds is no habit */
#define MIN_SHARE       10 /* an excess counts from this fraction of the period */
#define NEGLIGIBLE      5  /* ordinary time below this fraction of the focus is ignored */
#define MIN_OPEN_EXCESS NS_PER_MS

enum side {
	OUTSIDE,
	INSIDE
};

struct history {
	u64 lengths[KEPT_LENGTHS];
	u64 sum;
	u32 count;
};

/* One wait, or the running or the queueing of one round. */
struct episode {
	struct time_range range;
	u64 length, inside; /* the latter is its part in the period */
	bool is_partial;
};

struct series {
	enum thread_state state;
	u32 place;
	struct history histories[2];
	struct episode longest;
	u64 total; /* in the period */
	u32 count;

	u64 usual, limit, excess;
};

struct rounds {
	struct analysis *analysis;
	struct time_range period;
	struct episode current[FIRST_WAIT];
	struct series series[MAX_SERIES];
	u32 nr_series;
	u32 nr_waits[2];
	u64 times[2];
	bool has_stacks;
};

struct rounds *rounds_new(struct analysis *analysis, struct pool *pool)
{
	struct rounds *rounds = pool_alloc(pool, sizeof(*rounds));

	if (rounds) {
		rounds->analysis = analysis;
		rounds->period = analysis->result->period;
		analysis->result->parts[STATE_UNKNOWN] = range_length(rounds->period);
		rounds->series[STATE_RUNNABLE].state = STATE_RUNNABLE;
		rounds->nr_series = FIRST_WAIT;
	}
	return rounds;
}

/* The latest rounds before the period are the best measure. Later ones only fill up. */
static void add_episode(struct rounds *rounds, struct series *series, const struct episode *episode)
{
	enum side side = episode->inside ? INSIDE : OUTSIDE;
	struct history *history = &series->histories[side];

	series->total += episode->inside;
	series->count += side == INSIDE;
	if (episode->inside > series->longest.inside)
		series->longest = *episode;
	if (episode->is_partial || !episode->length)
		return;
	if (history->count < KEPT_LENGTHS || episode->range.from < rounds->period.to)
		history->lengths[history->count % KEPT_LENGTHS] = episode->length;
	history->count++;
	history->sum += episode->length;
	rounds->times[side] += episode->length;
	rounds->nr_waits[side] += state_is_wait(series->state);
}

static void end_round(struct rounds *rounds)
{
	for (int state = 0; state < FIRST_WAIT; state++) {
		add_episode(rounds, &rounds->series[state], &rounds->current[state]);
		rounds->current[state] = (struct episode){0};
	}
}

static u64 importance(const struct series *series)
{
	return series->total + series->histories[OUTSIDE].sum;
}

static struct series *series_of(struct rounds *rounds, const struct thread_step *step)
{
	struct series *least = &rounds->series[FIRST_WAIT];

	for (struct series *series = least; series < rounds->series + rounds->nr_series; series++) {
		if (series->state == step->state && series->place == step->place)
			return series;
		if (importance(series) < importance(least))
			least = series;
	}
	if (rounds->nr_series < MAX_SERIES)
		least = &rounds->series[rounds->nr_series++];
	*least = (struct series){.state = step->state, .place = step->place};
	return least;
}

void rounds_add(struct rounds *rounds, const struct thread_step *step)
{
	struct episode episode = {step->range, range_length(step->range),
				  overlap_length(step->range, rounds->period),
				  step->began_earlier || step->end == NOT_ENDED};

	if (step->state == STATE_UNBORN)
		return;
	rounds->analysis->result->parts[step->state] += episode.inside;
	rounds->analysis->result->parts[STATE_UNKNOWN] -= episode.inside;
	rounds->has_stacks |= step->place != 0;
	if (state_is_wait(step->state)) {
		end_round(rounds);
		add_episode(rounds, series_of(rounds, step), &episode);
		return;
	}

	struct episode *sum = &rounds->current[step->state];

	if (!sum->length)
		sum->range.from = step->range.from;
	sum->range.to = step->range.to;
	sum->length += episode.length;
	sum->inside += episode.inside;
	sum->is_partial |= episode.is_partial;
}

bool rounds_suffice(const struct rounds *rounds)
{
	return rounds->nr_waits[OUTSIDE] >= 2 * KEPT_LENGTHS;
}

static void sort(u64 *lengths, u32 count)
{
	for (u32 i = 1; i < count; i++) {
		u64 length = lengths[i];
		u32 at = i;

		for (; at && lengths[at - 1] > length; at--)
			lengths[at] = lengths[at - 1];
		lengths[at] = length;
	}
}

/* The limit ignores a few long episodes, which may be the same fault at another time. */
static void find_usual(const struct rounds *rounds, struct series *series, enum side side)
{
	struct history *history = &series->histories[side];
	u32 count = MIN(history->count, KEPT_LENGTHS);

	if (count < (side == INSIDE ? 2 : 1) || (history->count < rounds->nr_waits[side] / RARE &&
						 history->sum < rounds->times[side] / 2))
		return;
	sort(history->lengths, count);
	series->usual = history->lengths[(count - 1) / 2];
	series->limit = MIN(history->lengths[count - 1], 2 * history->lengths[(count - 1) * 3 / 4]);
}

static u64 excess_of_longest(const struct series *series)
{
	return MIN(series->longest.inside, less_or_zero(series->longest.length, series->limit));
}

/* One episode may be too long, or all may be, or there may be far too many of them. */
static void find_excess(const struct rounds *rounds, struct series *series, enum side side)
{
	u64 of_all = less_or_zero(series->total, series->count * series->limit);
	u64 expected = range_length(rounds->period) / 1024 *
		       scale(series->histories[OUTSIDE].sum, rounds->times[OUTSIDE], 1024);

	series->excess = MAX(excess_of_longest(series), of_all);
	if (side == OUTSIDE)
		series->excess = MAX(series->excess,
				     less_or_zero(series->total, series->limit + 2 * expected));
}

/* Returns the length of the usual sleep. A wait whose stack is unknown may be that sleep. */
static u64 compare(struct rounds *rounds, enum side side)
{
	struct series *end = rounds->series + rounds->nr_series, *sleep = NULL;

	for (struct series *series = rounds->series; series < end; series++) {
		if (!rounds->analysis->subject.is_script)
			find_usual(rounds, series, side);
		if (state_is_wait(series->state) && (!sleep || series->usual > sleep->usual))
			sleep = series;
	}
	for (struct series *series = rounds->series; series < end; series++) {
		if (sleep && state_is_wait(series->state) && !series->place && rounds->has_stacks)
			series->limit = sleep->limit;
		find_excess(rounds, series, side);
	}
	return sleep ? sleep->usual : 0;
}

static bool stands_out(const struct rounds *rounds, u64 excess, u64 sleep)
{
	u64 recorded =
		range_length(rounds->period) - rounds->analysis->result->parts[STATE_UNKNOWN];
	if (excess > recorded / MIN_SHARE)
		return true;
	return !rounds->analysis->subject.is_measured && excess >= MAX(sleep / 2, MIN_OPEN_EXCESS);
}

static void set_focus(const struct rounds *rounds, const struct series *series, struct focus *focus)
{
	focus->state = series->total ? series->state : STATE_UNKNOWN;
	focus->place = series->place;
	focus->range = rounds->period;
	focus->total = series->total;

	u64 excess = MAX(series->excess, less_or_zero(series->longest.inside, series->usual));
	u64 ordinary = MIN(series->count * series->usual, series->total - excess);

	if (!focus->is_usual && series->limit &&
	    excess_of_longest(series) >= series->excess / 4 * 3) {
		focus->range = range_overlap(series->longest.range, rounds->period);
		focus->total = series->longest.inside;
		ordinary = MIN(series->usual, focus->total - excess_of_longest(series));
	}
	/* Where every round is about as late, there is no excess to find. */
	bool is_chronic = focus->is_usual && ordinary > focus->total / 4 * 3;

	focus->ordinary = ordinary > focus->total / NEGLIGIBLE && !is_chronic ? ordinary : 0;

	const struct history *others = &series->histories[OUTSIDE];

	if (focus->ordinary)
		focus->average =
			others->sum / MAX(others->count, 1) * MAX(ordinary / series->usual, 1);
}

static void set_usual_waits_apart(const struct rounds *rounds, const struct series *worst,
				  u64 *parts)
{
	const struct focus *focus = &rounds->analysis->focus;

	for (u32 i = FIRST_WAIT; i < rounds->nr_series; i++) {
		const struct series *series = &rounds->series[i];
		u64 unusual = series == worst && !focus->is_usual ? focus->total : series->excess;

		if (series->limit) {
			parts[series->state] -= series->total - unusual;
			parts[STATE_SLEEPING] += series->total - unusual;
		}
	}
}

void rounds_conclude(struct rounds *rounds)
{
	struct explanation *result = rounds->analysis->result;
	struct focus *focus = &rounds->analysis->focus;
	const struct series *worst = rounds->series, *largest = rounds->series;
	const u32 *waits = rounds->nr_waits;

	end_round(rounds);

	u64 sleep = compare(rounds, waits[OUTSIDE] < ENOUGH_ROUNDS && waits[INSIDE] >= ENOUGH_ROUNDS
					    ? INSIDE
					    : OUTSIDE);

	for (u32 i = 0; i < rounds->nr_series; i++) {
		if (rounds->series[i].excess > worst->excess)
			worst = &rounds->series[i];
		if (rounds->series[i].total > largest->total)
			largest = &rounds->series[i];
	}
	focus->has_rounds = sleep;
	focus->is_usual = !stands_out(rounds, worst->excess, sleep);
	worst = focus->is_usual ? largest : worst;
	set_focus(rounds, worst, focus);
	result->usual = worst->usual;
	result->usual_max = worst->usual ? worst->limit : 0;
	set_usual_waits_apart(rounds, worst, result->parts);
}
