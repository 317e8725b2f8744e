/*
 * Timeouts, signals and broadcasts wake a thread in vain: it goes back into the same wait, until
 * another waker ends that. But one mutex that is taken again and again looks alike, so it also
 * counts which of the two wakers had work meanwhile.
 */
#include "core/analysis/waits/internal.h"

#define MIN_VAIN_WAKE_UPS 3 /* after fewer, it may only have lost the race for a mutex */

/* Whether threads of this name ran, wanted to, or were in state D, for most of the range. */
static bool was_busy(const struct steps *steps, u32 name, struct time_range range)
{
	u64 busy = 0;

	for (u32 i = 0; i < steps->count; i++) {
		const struct thread_step *step = &steps->kept[i];

		if (step->name == name && step->state != STATE_WAITING &&
		    step->state != STATE_UNBORN)
			busy += overlap_length(step->range, range);
	}
	return name != NO_NAME && busy > range_length(range) / 2;
}

/* Whether the pieces are the same wait over and over, and the last has a waker of its own. */
static bool is_resumed(const struct steps *steps, const struct pieces *pieces,
		       const struct thread_step *usual, const struct thread_step *last)
{
	u32 repeats = 0;

	for (u32 i = 0; i < pieces->count - 1; i++) {
		const struct thread_step *step = &steps->kept[pieces->at[i].step];

		if (step->id != last->id || step->place != last->place ||
		    step->waker == last->waker)
			return false;
		repeats += step->waker == usual->waker;
	}
	return repeats >= MIN_VAIN_WAKE_UPS && last->state == STATE_WAITING && last->place;
}

enum awaited awaited_find(const struct tracker *tracker, const struct steps *steps,
			  const struct pieces *pieces, u32 usual_name)
{
	if (pieces->count <= MIN_VAIN_WAKE_UPS || pieces->count == MAX_PIECES)
		return USUAL_WAKER;

	const struct piece_of_step *end = &pieces->at[pieces->count - 1];
	const struct thread_step *last = &steps->kept[end->step],
				 *usual = &steps->kept[end[-1].step];
	struct time_range range = {pieces->at->range.from, end->range.to};

	if (usual->waker_name != usual_name || !is_resumed(steps, pieces, usual, last))
		return USUAL_WAKER;
	if (last->waker && last->end == NOT_ENDED) /* /proc gave the owner of its mutex */
		return LAST_WAKER;
	if (!last->waker &&
	    (!usual->waker || name_is_kernel_helper(tracker_name(tracker, usual_name))))
		return USUAL_WAKER;

	/* A thread that is always busy may have come last by chance, and one that slept may be a
	 * watchdog. */
	bool last_got_busy = was_busy(steps, last->waker_name, range) &&
			     !was_busy(steps, last->waker_name,
				       (struct time_range){steps->range.from, range.from});

	if (last_got_busy == was_busy(steps, usual_name, range))
		return UNKNOWN_WAKER;
	return last_got_busy ? LAST_WAKER : USUAL_WAKER;
}
