/* The periods that a report compares. */
#include "core/api/error.h"
#include "drivers/analyze/report/report.h"

#define DEFAULT_AROUND NS_PER_S
#define MIN_AROUND     (20 * NS_PER_MS)

/* A mark that states no time still comes at the end of a delay, so its last part is judged. */
#define DEFAULT_STALL (100 * NS_PER_MS)

/* How long a fault may have run before a trigger that does not date its start. */
#define UNDATED_LEAD (1500 * NS_PER_MS)

bool trigger_watches_one_cpu(const struct report *report)
{
	return report->trigger && !report->options->time && report->notes.trigger.cpu >= 0 &&
	       report->notes.trigger.start && report->highest_cpu >= 0;
}

u64 recorded_ns(const struct report *report, struct time_range range)
{
	return range_length(range) - notes_paused_ns(&report->notes, range);
}

enum period period_of(const struct report *report, u64 time)
{
	struct time_range around = report->periods[AROUND];

	if (time >= around.from && time <= around.to)
		return AROUND;
	return range_has(report->periods[BEFORE], time) ? BEFORE : NEITHER;
}

/* A trigger comes at the end of what it measured, so most of the period lies before it. */
static struct time_range around_trigger(const struct noted_trigger *trigger, u64 history)
{
	u64 length = trigger->start ? MAX(trigger->time - trigger->start, MIN_AROUND)
				    : MIN(DEFAULT_AROUND, history / 2);

	length = MIN(length, history);
	return (struct time_range){trigger->time - length,
				   trigger->time + MIN(length / 4, ~trigger->time)};
}

int periods_guess(struct report *report)
{
	const struct noted_trigger *trigger = &report->notes.trigger;

	report->periods[AROUND] = ALL_TIME;
	if (report->options->time)
		return parse_time_range(report->options->time, trigger->time,
					&report->periods[AROUND]);
	/* The trigger of a stream only starts it, and a flight's file says what its window was. */
	if (trigger->start && !report->options->is_folded)
		report->periods[AROUND] = around_trigger(trigger, trigger->time);
	return 0;
}

/* The timeline shows all of the window, unless recording began or ended within it. */
static void widen_span(struct report *report)
{
	const struct notes *notes = &report->notes;
	struct time_range *span = &report->span;

	span->from = MIN(span->from, span->to);
	if (!span->from)
		return;
	for (const struct noted_track *track = notes->tracks; track; track = track->next) {
		if (strcmp(track->name, "samples") != 0 || !notes->window.to)
			continue;
		span->from =
			MIN(span->from, strcmp(track->limit, "start") == 0 ? track->covered.from
									   : notes->window.from);
		span->to = MAX(span->to, MIN(track->covered.to, notes->window.to));
	}
	/* Other tracks are frozen a moment later than the samples, and scheduling may start
	 * earlier. */
	if (notes->window.to > span->from)
		*span = range_overlap(*span, notes->window);
	if (notes->trigger.time > span->from) {
		report->trigger = notes->trigger.time;
		span->to = MAX(span->to, report->trigger);
	}
}

/*
 * Files of mrec 0.1.0 do not say what they cover. A CPU whose samples begin late has most likely
 * overwritten the earlier ones, and must not pass for idle until then.
 */
static void guess_coverage(struct report *report)
{
	struct notes *notes = &report->notes;
	struct noted_track *track = &report->latest;

	if (notes->tracks || !report->trigger || !report->sees_idle ||
	    track->covered.from <= report->span.from + range_length(report->span) / 20)
		return;
	format(track->name, sizeof(track->name), "samples");
	format(track->limit, sizeof(track->limit), "ring");
	notes->window.from = report->span.from;
	notes->tracks = track;
}

static void choose_stall(struct report *report, struct time_range covered)
{
	const struct notes *notes = &report->notes;
	struct time_range stall = report->periods[AROUND];
	bool is_dated = report->options->time || notes->trigger.start;

	if (!report->options->time) {
		stall.to = report->trigger;
		if (is_dated)
			stall.from = notes->trigger.start;
		else if (notes_trigger_is(notes, "mark"))
			stall.from = MAX(stall.from, stall.to - MIN(DEFAULT_STALL, stall.to));
	}
	report->is_stall_measured = is_dated;
	report->stall = stall = range_overlap(stall, covered);

	/* These two judge whole periods, so their fault begins some time before the first. */
	bool lags = !is_dated || (!report->options->time && (notes_trigger_is(notes, "cpu") ||
							     notes_trigger_is(notes, "pressure")));
	u64 lead = MIN(lags ? UNDATED_LEAD : range_length(stall) / 2,
		       (stall.from - covered.from) / (lags ? 2 : 4));

	report->baseline = (struct time_range){covered.from, stall.from - lead};
	report->slice = MAX(MIN(range_length(stall) / 2, range_length(report->baseline) / 4), 1);
}

void periods_choose(struct report *report)
{
	struct time_range *around = &report->periods[AROUND];

	widen_span(report);
	if (report->options->is_folded)
		return;
	guess_coverage(report);

	struct time_range covered =
		range_overlap(report->span, notes_coverage(&report->notes, "samples", -1));

	report->compares = report->trigger || report->options->time;
	if (!report->options->time)
		*around = report->trigger ? around_trigger(&report->notes.trigger,
							   report->trigger - report->span.from)
					  : ALL_TIME;
	*around = range_overlap(*around, covered);
	if (!report->compares)
		return;
	report->periods[BEFORE] = (struct time_range){covered.from, MIN(around->from, covered.to)};
	choose_stall(report, covered);
}
