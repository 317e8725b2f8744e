/* The pieces of which verdicts are made. */
#include "core/analysis/waits/internal.h"

#define NAMED_LINKS 3 /* more would not fit the three lines of `Cause` */

const char *priority_text(char buffer[16], int priority)
{
	if (priority == DEADLINE_PRIORITY)
		return " (deadline)";
	if (priority < FIRST_ORDINARY_PRIORITY)
		return format(buffer, 16, " (rt %d)", FIRST_ORDINARY_PRIORITY - 1 - priority);
	if (priority == DEFAULT_PRIORITY)
		return "";
	return format(buffer, 16, " (nice %d)", priority - DEFAULT_PRIORITY);
}

void cannot_tell(struct verdict *verdict)
{
	verdict_begin(verdict, VERDICT_UNKNOWN, "", NO_TASK);
	verdict_say(verdict, "cannot tell: ");
}

void give_hint(struct trial *trial, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vformat(trial->result->hint, sizeof(trial->result->hint), format, arguments);
	va_end(arguments);
}

/* Every wait has the scheduler's own functions innermost, so only the application's can tell. */
void accuse(struct trial *trial, const char *kind, const char *title, const struct link *link)
{
	bool is_wait = state_is_wait(link->state);

	verdict_begin(trial->verdict, kind, link->name, link->tid);
	verdict_say(trial->verdict, "%s: ", title);
	trial->result->culprit = link;
	if (!is_wait || frames_own(link->frames, link->depth))
		verdict_blame(trial->verdict, link->frames, link->depth);
	if (name_is_kernel_helper(link->name) || frames_own(link->frames, link->depth))
		return;
	if (trial->evidence->cannot_unwind)
		give_hint(trial, "user callers are missing: " CANNOT_UNWIND);
	else if (!is_wait && !trial->evidence->has_sampling)
		give_hint(trial, "`event = cpu-clock` with `call-graph = " FIRST_CALL_GRAPH
				 "` would name the function");
	else if (is_wait && link->began_earlier && !link->slept_at)
		give_hint(trial, "the wait began before the records: a longer `before`, or more "
				 "`memory`, would give its stack");
	else if (trial->evidence->has_lost_callers)
		give_hint(trial, "user callers are missing: " UNWINDER_WAS_BEHIND);
	else if (is_wait && !link->depth && !trial->evidence->is_unwound_live)
		give_hint(trial, "`call-graph = " FIRST_CALL_GRAPH
				 "` would name the application's function");
	else if (is_wait && !trial->evidence->is_unwound_live)
		give_hint(trial, "`call-graph = " WHOLE_CALL_GRAPH
				 "` would reach the application's function");
}

static void say_wait_for_next(struct verdict *verdict, const struct link *link)
{
	if (link->state == STATE_UNBORN)
		verdict_say(verdict, " to be started by ");
	else if (link->is_lock)
		verdict_say(verdict, " for a lock of ");
	else if (link->object[0] && !link->is_child)
		verdict_say(verdict, " on %s for ", link->object);
	else
		verdict_say(verdict, " for ");
}

void say_chain(struct trial *trial)
{
	struct verdict *verdict = trial->verdict;

	for (const struct link *link = trial->first; link < trial->last; link++) {
		if (link == trial->first)
			verdict_say(verdict, "%s%s waited %s", link->name, PRIORITY_TEXT(link),
				    DURATION_TEXT(link->time));
		else
			verdict_say(verdict, "%s, which waited", link->name);
		if (link == trial->first + 1 && trial->last - trial->first >= NAMED_LINKS) {
			verdict_say(verdict, " through %d more for ",
				    (int)(trial->last - link - 1));
			break;
		}
		say_wait_for_next(verdict, link);
	}
	verdict_say(verdict, trial->last == trial->first ? "%s%s " : "%s%s, which ",
		    trial->last->name, PRIORITY_TEXT(trial->last));
}

void say_function(struct trial *trial)
{
	if (trial->verdict->function[0])
		verdict_say(trial->verdict, " in %s", trial->verdict->function);
}

void say_usual(struct trial *trial)
{
	if (trial->first == trial->last && trial->result->usual)
		verdict_say(trial->verdict, "; usually %s", DURATION_TEXT(trial->result->usual));
}
