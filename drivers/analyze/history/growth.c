/* Whether a series is still growing at the end, and by how much. */
#include "drivers/analyze/history/history.h"

#define PARTS         4
#define SUDDEN_POINTS 4 /* growth within so many readings is too short to be called steady */
#define SLACK_POINTS  2 /* a process that was killed has shrunk or gone in the last readings */

/* A trigger about memory takes an extra reading, which is the first after it. */
void view_end_at_trigger(struct view *view)
{
	const struct history *history = &view->history;

	for (view->last = 0; view->last + 1 < history->nr_points; view->last++)
		if (history->points[view->last].end >= history->fired_at)
			break;
}

/* A point with one reading stands for its end, and one with many for its middle. */
static u64 time_of(const struct history *history, u32 point)
{
	u64 end = history->points[point].end, length = end - history_point_start(history, point);

	return end - (length - MIN(length, history->interval)) / 2;
}

/* Before a series begins, it gives its first level; after it has ended, its last. */
s64 level_at(const struct view *view, unsigned series, u64 time)
{
	const struct history *history = &view->history;
	s64 before = HISTORY_NONE;
	u64 then = 0;

	for (u32 point = 0; point <= view->last; point++) {
		s64 level = history_mean(history, point, series);
		u64 now = time_of(history, point);

		if (level == HISTORY_NONE)
			continue;
		if (now >= time && before == HISTORY_NONE)
			return level;
		if (now >= time)
			return before +
			       (level - before) * scale(time - then, now - then, 4096) / 4096;
		before = level;
		then = now;
	}
	return before;
}

static u32 highest_of_last_points(const struct view *view, unsigned series)
{
	u32 highest = view->last;

	for (u32 back = 1; back <= MIN(SLACK_POINTS, view->last); back++)
		if (history_mean(&view->history, view->last - back, series) >
		    history_mean(&view->history, highest, series))
			highest = view->last - back;
	return highest;
}

/*
 * Every quarter of the time must have a real share of the rise, and none more than half. So neither
 * a single step counts, nor growth that has levelled off.
 */
static bool rises_throughout(const struct view *view, const struct growth *growth)
{
	s64 before = growth->from;

	for (unsigned part = 1; part <= PARTS; part++) {
		s64 level = level_at(view, growth->series,
				     growth->start + growth->duration / PARTS * part);

		if ((level - before) * 4 * PARTS < growth->amount ||
		    (level - before) * 2 > growth->amount)
			return false;
		before = level;
	}
	return true;
}

struct growth steady_growth(const struct view *view, unsigned series, u32 least_points)
{
	const struct history *history = &view->history;
	struct growth best = {.series = series}, growth = {.series = series, .is_steady = true};
	u32 end = highest_of_last_points(view, series);
	s64 final = history_mean(history, end, series);

	for (u32 first = end; first--;) {
		growth.from = history_mean(history, first, series);
		if (growth.from == HISTORY_NONE)
			break;
		growth.amount = final - growth.from;
		growth.start = time_of(history, first);
		growth.duration = time_of(history, end) - growth.start;
		/* A longer time must add enough, or noise would stretch it and lower the rate. */
		if (end - first >= least_points && growth.amount > best.amount + best.amount / 64 &&
		    rises_throughout(view, &growth))
			best = growth;
	}
	return best;
}

bool stood_still(const struct view *view, const struct growth *growth, u64 since, u64 duration)
{
	s64 rise = growth->from + growth->amount - level_at(view, growth->series, since);

	return rise * 4 * 1024 <= growth->amount * scale(duration, growth->duration, 1024);
}

/* A leak that goes in steps stands still too, so a loss in the last few readings does not count. */
bool stood_still_in_final_decline(const struct view *view, const struct growth *growth)
{
	const struct history *history = &view->history;
	u32 late = view->last - MIN(view->last, SUDDEN_POINTS);
	u64 end = growth->start + growth->duration;

	for (u32 point = 0; point < late; point++) {
		u64 since = MIN(time_of(history, point), end);
		s64 decline = history_mean(history, point, BOARD_AVAILABLE) -
			      history_mean(history, late, BOARD_AVAILABLE);

		if (since >= growth->start && end - since > growth->duration / 128 &&
		    decline > growth->amount / 8 && stood_still(view, growth, since, end - since))
			return true;
	}
	return false;
}

/* A process that has no place is no larger than the last of the largest. */
static s64 largest_without_place(const struct history *history, u32 point)
{
	s64 bound = INT64_MAX;

	for (unsigned rank = 0; rank < HISTORY_LARGEST; rank++) {
		s64 next = 0;

		for (unsigned place = 0; place < HISTORY_PROCESSES; place++) {
			s64 size =
				history_mean(history, point, process_series(place, PROCESS_MEMORY));

			/* Its place breaks a tie. */
			size = size * HISTORY_PROCESSES + place;
			if (size < bound)
				next = MAX(next, size);
		}
		bound = next;
	}
	return bound / HISTORY_PROCESSES;
}

/* The level, or if that is not known, the most that it can have been. */
static s64 level_or_bound(const struct view *view, unsigned series, u32 point)
{
	const struct history *history = &view->history;
	const struct history_process *process = process_of(view, series);
	s64 level = series == NO_SERIES ? HISTORY_NONE : history_mean(history, point, series);

	if (level != HISTORY_NONE)
		return level;
	if (series < BOARD_MEASURES)
		return UINT32_MAX;
	if (process && process->born > history->points[point].end &&
	    process->born < history->fired_at)
		return 0;
	/* A process that is dying has no level any more, but was not small. */
	for (u32 earlier = point; process && level == HISTORY_NONE && earlier--;)
		level = history_mean(history, earlier, series);
	return level != HISTORY_NONE ? level : largest_without_place(history, point);
}

struct growth sudden_growth(const struct view *view, unsigned series, s64 final)
{
	const struct history *history = &view->history;
	struct growth best = {.series = series};
	u64 end = history->fired_at;
	u32 point = view->last;

	if (series != NO_SERIES) {
		u32 highest = highest_of_last_points(view, series);

		final = MAX(final, history_mean(history, highest, series));
		/* A later reading may have met the victim while it was being torn down. */
		point = MIN(point, highest + 1);
	}
	for (u32 count = 0; count < SUDDEN_POINTS && point--; count++) {
		s64 from = level_or_bound(view, series, point);
		u64 start = MIN(history->points[point].end, end);

		if (final - from > best.amount + best.amount / 8)
			best = (struct growth){series,       false, from,
					       final - from, start, end - start};
	}
	return best;
}
