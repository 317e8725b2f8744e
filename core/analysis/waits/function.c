/* Chooses, from the kept samples, the function that a verdict names. */
#include "core/analysis/waits/internal.h"

/* What a sample counts for: the handler that it is in, or else the application's own function. */
static const struct function *function_of(const struct kept_sample *sample, bool in_handler)
{
	const struct frame *frame = frames_handler(sample->frames, sample->depth);

	if (!sample->depth || in_handler != (frame != NULL))
		return NULL;
	if (!frame)
		frame = frames_own(sample->frames, sample->depth);
	return (frame ? frame : sample->frames)->function;
}

u32 choose_stack(struct evidence *evidence, struct link *link, const struct link *only,
		 bool in_handler)
{
	const struct function *functions[MAX_KEPT_SAMPLES];
	u32 most = 0, total = 0;

	for (u32 i = 0; i < evidence->samples.count; i++) {
		struct kept_sample *sample = &evidence->samples.at[i];
		u32 count = 0;

		functions[i] =
			!only || sample->tid == only->tid || !strcmp(sample->name, only->name)
				? function_of(sample, in_handler)
				: NULL;
		if (!functions[i])
			continue;
		total++;
		for (u32 earlier = 0; earlier <= i; earlier++)
			count += functions[earlier] == functions[i];
		if (count > most) {
			evidence->nr_commonest = most = count;
			link->frames = sample->frames;
			link->depth = sample->depth;
		}
	}
	return total;
}

/* The part of `time` that the samples spent in the function. */
static u64 time_in(const struct function *function, const struct kept_samples *samples, u64 time)
{
	u32 count = 0;

	for (u32 i = 0; i < samples->count; i++)
		count += function_of(&samples->at[i], false) == function;
	return samples->count ? time / samples->count * count : time;
}

/*
 * The commonest function may be the work of every round. This takes the one that grew most instead,
 * if it grew by more than one sample stands for. The earlier samples include earlier late rounds,
 * so they give only an upper bound for a function's ordinary time.
 */
static void choose_grown_stack(struct evidence *evidence, struct link *link,
			       const struct focus *focus)
{
	struct kept_samples *samples = &evidence->samples;
	u64 most = link->time / MAX(samples->count, 1);

	link->depth = 0;
	for (struct kept_sample *sample = samples->at; sample < samples->at + samples->count;
	     sample++) {
		const struct function *function = function_of(sample, false);
		u64 before =
			time_in(function, evidence->ordinary, MAX(focus->average, focus->ordinary));
		u64 growth = less_or_zero(time_in(function, samples, link->time),
					  MIN(before, focus->ordinary));

		if (function && growth > most) {
			most = growth;
			link->frames = sample->frames;
			link->depth = sample->depth;
		}
	}
}

/* Without ordinary rounds it may be their work, and without its callers it is only a detail. */
static bool is_in_doubt(const struct trial *trial)
{
	const struct link *link = trial->last;
	const struct kept_samples *samples = &trial->evidence->samples;

	if (!link->depth || trial->evidence->nr_commonest > samples->count * 3 / 4)
		return false;
	return (trial->analysis->subject.is_measured && link == trial->first &&
		!trial->result->usual) ||
	       (trial->evidence->has_lost_callers && !frames_own(link->frames, link->depth));
}

void choose_running_stack(struct trial *trial)
{
	const struct focus *focus = &trial->analysis->focus;

	if (focus->ordinary) {
		choose_grown_stack(trial->evidence, trial->last, focus);
	} else {
		choose_stack(trial->evidence, trial->last, NULL, false);
		if (is_in_doubt(trial))
			trial->last->depth = 0;
	}
}
