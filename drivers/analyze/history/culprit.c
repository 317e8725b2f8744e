/* Who or what took the memory: the largest growth that was still going on when it ran short. */
#include "drivers/analyze/history/shortage.h"

#define STEADY_POINTS 4
#define SUSPECTS      (HISTORY_PROCESSES + 3)

const char *culprit_name(const struct shortage *shortage)
{
	const struct history_process *process =
		process_of(&shortage->view, shortage->culprit.series);

	if (!culprit_is_process(shortage))
		return "";
	return process ? process->name : shortage->victim;
}

u32 culprit_pid(const struct shortage *shortage)
{
	if (!culprit_is_process(shortage))
		return NO_TASK;
	if (culprit_is_victim(shortage))
		return shortage->victim_pid;
	return process_of(&shortage->view, shortage->culprit.series)->pid;
}

/* A victim that was restarted at once is known only by its name. */
static unsigned find_victim(const struct shortage *shortage)
{
	const struct history *history = &shortage->view.history;
	unsigned found = NO_SERIES;

	for (unsigned place = 0; place < HISTORY_PROCESSES; place++) {
		const struct history_process *process = &history->processes[place];

		if (process->pid == shortage->victim_pid)
			return process_series(place, PROCESS_MEMORY);
		if (process->restarts && process->born + 10 * NS_PER_MS >= history->fired_at &&
		    !strcmp(process->name, shortage->victim))
			found = process_series(place, PROCESS_MEMORY);
	}
	return found;
}

/* Steady growth shows in the last readings too, so it is sudden only if they hold most of it. */
static struct growth growth_of(const struct shortage *shortage, unsigned series)
{
	const struct view *view = &shortage->view;
	struct growth sudden = sudden_growth(
		view, series, series == shortage->victim_series ? shortage->victim_kib : 0);

	if (series == NO_SERIES)
		return sudden;

	struct growth steady = steady_growth(view, series, STEADY_POINTS);

	return sudden.amount > 2 * steady.amount ? sudden : steady;
}

/* Of a cgroup's processes, only the victim and the one that asked are known to be in it. */
static unsigned list_suspects(const struct shortage *shortage, struct growth suspects[SUSPECTS])
{
	unsigned count = 0;

	for (unsigned place = 0; place < HISTORY_PROCESSES; place++) {
		unsigned series = process_series(place, PROCESS_MEMORY);
		u32 pid = shortage->view.history.processes[place].pid;

		if (pid && series != shortage->victim_series &&
		    (!shortage->is_in_cgroup || pid == shortage->asker_pid))
			suspects[count++] = growth_of(shortage, series);
	}
	suspects[count++] = growth_of(shortage, shortage->victim_series);
	if (!shortage->is_in_cgroup) {
		suspects[count++] = growth_of(shortage, BOARD_TMPFS);
		suspects[count++] = growth_of(shortage, BOARD_SLAB);
	}
	return count;
}

/* Whether long growth all but stood still during a later one, which then was the final decline. */
static bool has_levelled_off(const struct view *view, const struct growth *earlier,
			     const struct growth *later)
{
	return earlier->is_steady && later->start > earlier->start &&
	       later->amount >= earlier->amount / (later->is_steady ? 16 : 4) &&
	       stood_still(view, earlier, later->start, later->duration);
}

/* It must be a real part of the RAM, and of what was lost in its time. */
static bool explains_shortage(const struct shortage *shortage, const struct growth *growth)
{
	const struct view *view = &shortage->view;
	s64 total = (s64)(shortage->limit ? shortage->limit / KIB : view->history.total_kib);
	s64 left = level_at(view, BOARD_AVAILABLE, UINT64_MAX);

	if (growth->amount <= total / (growth->is_steady ? 128 : 32))
		return false;
	if (shortage->is_in_cgroup)
		return growth->amount > total / 8;
	if (growth->is_steady && stood_still_in_final_decline(view, growth))
		return false;
	/* By the last reading, the kill has freed memory again. */
	if (shortage->is_exhausted)
		left = MIN(left, total / 16);
	return growth->amount * 3 >= level_at(view, BOARD_AVAILABLE, growth->start) - left;
}

/*
 * Whether it had been about as large before, as a collected heap or a nightly job has. A peak at
 * start-up does not make a habit of a long leak, nor does a leak that ends in a restart each time.
 */
static bool is_habitual(const struct view *view, const struct growth *growth)
{
	const struct history *history = &view->history;
	const struct history_process *process = process_of(view, growth->series);

	if (growth->series == NO_SERIES || growth->duration > growth->start - history->start ||
	    (growth->is_steady && process && process->restarts))
		return false;
	for (u32 point = 0; point < view->last && history->points[point].end < growth->start;
	     point++)
		if (history_peak(history, point, growth->series) >=
		    growth->from + growth->amount - growth->amount / 8)
			return true;
	return false;
}

/* Habitual growth used to fit, so it weighs less than growth to a new height. */
static const struct growth *largest(const struct shortage *shortage, const struct growth *suspects,
				    unsigned count, const struct growth *after)
{
	const struct growth *found = NULL;
	s64 most = 0;

	for (const struct growth *each = suspects; each < suspects + count; each++) {
		bool is_new = !is_habitual(&shortage->view, each);
		s64 weight = is_new ? each->amount : each->amount / 4;

		if (weight > most && explains_shortage(shortage, each) &&
		    (!after || (is_new && has_levelled_off(&shortage->view, after, each)))) {
			found = each;
			most = weight;
		}
	}
	return found;
}

void culprit_find(struct shortage *shortage)
{
	struct growth suspects[SUSPECTS];

	shortage->victim_series = find_victim(shortage);

	unsigned count = list_suspects(shortage, suspects);
	const struct growth *found = NULL, *next;

	while ((next = largest(shortage, suspects, count, found)))
		found = next;
	/* Many small processes may do what no single one does. */
	if (!found && !shortage->is_in_cgroup) {
		suspects[0] = growth_of(shortage, BOARD_ANONYMOUS);
		found = largest(shortage, suspects, 1, NULL);
	}
	if (found)
		shortage->culprit = *found;
}
