/* The first replay. It chooses the thread and the period. */
#include "core/analysis/waits/internal.h"
#include "core/api/error.h"
#include "core/api/parse.h"

#define MIN_ROUNDS    3
#define FULL_SURPRISE 8 /* rounds: a delay that long counts in full */
#define MIN_DELAY     NS_PER_MS
#define NEAREST_NAMES 3

/* The lengths of one kind of a thread's episodes. Sums are in microseconds, for the squares. */
struct lengths {
	struct time_range longest; /* of those in the range that is searched */
	u64 sum, squares;          /* of all others */
	u32 count;
	int16_t priority; /* at the time of the longest */
};

struct habit {
	struct lengths waits, work; /* work lasts from a wake-up to the next interruptible wait */
	struct time_range life;
	u64 work_began, child_time, last_mark;
	u32 parent; /* its id */
	int16_t priority;
};

/* A better reason to choose a thread outranks any score. */
enum rank {
	RANK_NONE,
	RANK_ALIVE, /* the score is its lifetime */
	RANK_DELAYED,
	RANK_REAL_TIME, /* and clearly delayed */
	RANK_SCRIPT,
	RANK_STUCK,
	RANK_SUBJECT
};

struct candidate {
	struct subject subject;
	struct time_range period;
	enum rank rank;
	u64 score;
	int16_t priority;
	bool has_delay; /* which is the period */
	bool is_clear;  /* the delay cost it a round */
};

struct sending {
	u32 pid;
	u32 sender; /* its id, or 0 */
	u64 time, previous, received;
};

struct survey {
	struct analysis *analysis;
	struct tracker *tracker;
	const struct noted_trigger *trigger;
	struct habit *habits; /* one for each slot of the thread table */
	const char *name;     /* that was asked for */
	u32 tid, pid;         /* likewise, or NO_TASK */
	struct time_range searched;
	struct candidate best;
	u32 nr_matches;

	u64 mark_due; /* when mrec got the trigger's mark; 0 once the replay is past that */
	u64 recorder_woke;
	u32 recorder_waker; /* its id */
	struct sending last_mark, trigger_mark;
};

static struct habit *habit_of(const struct survey *survey, const struct sched_thread *thread)
{
	return &survey->habits[thread - survey->tracker->table.slots];
}

static void add_length(struct survey *survey, const struct habit *habit, struct lengths *lengths,
		       struct time_range range)
{
	u64 length = range_length(range);

	if (length > range_length(lengths->longest) &&
	    overlap_length(range, survey->searched) >=
		    MIN(length, range_length(survey->searched)) / 2) {
		length = range_length(lengths->longest);
		lengths->longest = range;
		lengths->priority = habit->priority;
	}
	length /= NS_PER_US;
	lengths->sum += length;
	lengths->squares += length * length;
	lengths->count++;
}

static void end_work(struct survey *survey, struct habit *habit)
{
	/* A new thread's start-up is no delay. */
	if (habit->work_began && habit->work_began < habit->life.to &&
	    (!habit->parent || habit->waits.count >= MIN_ROUNDS))
		add_length(survey, habit, &habit->work,
			   (struct time_range){habit->work_began, habit->life.to});
	habit->work_began = 0;
}

static bool is_recorder(const struct survey *survey, const struct sched_thread *thread)
{
	return thread && starts_with(tracker_name(survey->tracker, thread->name), "mrec");
}

static void note_waker(struct survey *survey, struct sched_thread *thread,
		       const struct thread_step *step)
{
	const struct sched_thread *waker =
		step->end == ENDED_BY_THREAD ? survey->tracker->cpus[step->cpu].current : NULL;

	if (waker && waker->id == step->waker && waker->pid != thread->pid &&
	    habit_of(survey, waker)->parent == thread->id)
		habit_of(survey, thread)->child_time += range_length(step->range);
	if (thread->tid == thread->pid && step->end != NOT_ENDED && is_recorder(survey, thread)) {
		/* The kernel traces no wake-up by a ring, which may have come at any time. */
		survey->recorder_woke =
			step->end == ENDED_UNSEEN ? step->range.from : step->range.to;
		survey->recorder_waker = step->waker;
	}
}

static void note_step(void *context, struct sched_thread *thread, const struct thread_step *step)
{
	struct survey *survey = context;
	struct habit *habit = habit_of(survey, thread);

	if (step->state == STATE_UNBORN) {
		habit->parent = step->waker;
		return;
	}
	if (step->state == STATE_WAITING || step->range.from != habit->life.to)
		end_work(survey, habit);
	habit->priority = step->priority;
	if (!habit->life.to)
		habit->life.from = step->range.from;
	habit->life.to = MAX(habit->life.to, step->range.to);
	if (state_is_wait(step->state))
		note_waker(survey, thread, step);
	if (step->state != STATE_WAITING && !habit->work_began)
		habit->work_began = step->range.from;
	else if (step->state == STATE_WAITING && !step->began_earlier)
		add_length(survey, habit, &habit->waits, step->range);
}

/*
 * A datagram names only the process. Its sender is the thread that woke mrec; or if mrec was awake,
 * the only one that has run since it woke.
 */
static struct sending find_sender(struct survey *survey, u32 pid, u64 time)
{
	struct sending sending = {.pid = pid, .time = time, .received = time};
	struct sched_thread *sender = NULL, *any = NULL;
	u32 nr_threads = 0, nr_active = 0;

	for_each_thread(thread, &survey->tracker->table) {
		if (thread->pid != pid)
			continue;
		any = thread;
		nr_threads++;
		if (thread->id == survey->recorder_waker) {
			sender = thread;
			nr_active = 1;
			sending.time = MIN(survey->recorder_woke, time);
			survey->recorder_waker = 0;
			break;
		}
		if (survey->recorder_woke &&
		    (thread->state == STATE_RUNNING || thread->since >= survey->recorder_woke)) {
			sender = thread;
			nr_active++;
		}
	}
	sender = nr_active == 1 ? sender : nr_threads == 1 ? any : NULL;
	if (sender) {
		sending.sender = sender->id;
		sending.previous = habit_of(survey, sender)->last_mark;
		habit_of(survey, sender)->last_mark = sending.time;
	}
	return sending;
}

/* A silence is timed on another clock, so its start may lie a little after its last mark. */
static bool is_triggers_mark(const struct survey *survey, const struct sending *mark)
{
	return mark->received >= survey->recorder_woke ||
	       (notes_trigger_is(survey->tracker->notes, "silence") &&
		mark->received + 10 * NS_PER_MS >= survey->mark_due);
}

/* In a flood, the trigger's mark may be missing from the timeline. Old files lack its pid. */
static void find_trigger_sender(struct survey *survey)
{
	const struct sending *last = &survey->last_mark;
	u32 pid = survey->trigger->pid;

	if (pid == NO_TASK && notes_trigger_is(survey->tracker->notes, "mark"))
		pid = last->pid;
	if (last->pid == pid && is_triggers_mark(survey, last))
		survey->trigger_mark = *last;
	else if (pid != NO_TASK && survey->mark_due > survey->tracker->holes[0].to)
		survey->trigger_mark = find_sender(survey, pid, survey->mark_due);
	if (!survey->analysis->question->thread && survey->pid != pid) {
		survey->pid = pid;
		survey->best.rank = RANK_NONE;
	}
	survey->mark_due = 0;
}

static void note_record(void *context, const struct sample *sample)
{
	struct survey *survey = context;

	if (survey->mark_due && sample->time > survey->mark_due)
		find_trigger_sender(survey);
	if (!survey->mark_due || sample->record->type != PERF_RECORD_SAMPLE ||
	    strcmp(sample->event->name, "mrec:mark") != 0)
		return;
	/* A mark that came by the verb has mrec's own pid. */
	if (is_recorder(survey, threads_find(&survey->tracker->table, sample->pid)))
		survey->last_mark = (struct sending){.pid = NO_TASK};
	else
		survey->last_mark = find_sender(survey, sample->pid, sample->time);
}

/* The mean by time and not by count, so that bursts between long pauses do not lower it. */
static u64 typical(const struct lengths *lengths)
{
	return lengths->sum ? lengths->squares / lengths->sum * NS_PER_US : 0;
}

/*
 * A delay counts by how far it exceeds the typical one. It counts less if it is short beside a
 * round, or long beside all rounds together, as an idle daemon's wait is.
 */
static void rate_delay(struct candidate *candidate, const struct habit *habit,
		       const struct lengths *lengths, bool must_be_clear)
{
	u64 length = range_length(lengths->longest),
	    excess = less_or_zero(length, typical(lengths));
	u64 round = typical(&habit->waits) + typical(&habit->work);
	u64 rounds = (habit->waits.sum + habit->work.sum) * NS_PER_US;
	u64 score = excess / NS_PER_US * (1 + scale(excess, round * FULL_SURPRISE, 64)) *
		    (1 + scale(rounds, length, 64));
	bool is_clear = excess >= MAX(round, MIN_DELAY);
	/* A daemon that was busy for a moment, and then idle for longer, has no rounds to miss. */
	bool is_idling = lengths == &habit->waits && length > rounds &&
			 lengths->priority >= FIRST_ORDINARY_PRIORITY;

	if (habit->waits.count < MIN_ROUNDS || (must_be_clear && (!is_clear || is_idling)))
		return;
	if (score > (candidate->rank == RANK_DELAYED ? candidate->score : 0)) {
		candidate->rank = RANK_DELAYED;
		candidate->score = score;
		candidate->period = lengths->longest;
		candidate->has_delay = true;
		candidate->priority = lengths->priority;
		candidate->is_clear = is_clear;
	}
}

static bool is_called(const struct survey *survey, const struct sched_thread *thread)
{
	return thread &&
	       !strncmp(tracker_name(survey->tracker, thread->name), survey->name, COMM_SIZE - 1);
}

static bool is_open_choice(const struct survey *survey)
{
	return !survey->name && survey->tid == NO_TASK && survey->pid == NO_TASK;
}

static bool matches(const struct survey *survey, const struct sched_thread *thread)
{
	const char *name = tracker_name(survey->tracker, thread->name);

	if (thread->tid == survey->tid)
		return true;
	if (survey->name)
		return is_called(survey, thread) ||
		       is_called(survey, threads_find(&survey->tracker->table, thread->pid));
	if (!is_open_choice(survey))
		return survey->tid == NO_TASK && thread->pid == survey->pid;
	return !name_is_kernel_helper(name) && !is_recorder(survey, thread) &&
	       strcmp(name, "perf") != 0;
}

static bool is_triggers_subject(const struct survey *survey, const struct sched_thread *thread)
{
	const struct time_range *life = &habit_of(survey, thread)->life;

	return thread->id == survey->trigger_mark.sender ||
	       (thread->tid == survey->trigger->tid && life->from <= survey->trigger->time &&
		life->to >= survey->trigger->start);
}

static void rate(struct survey *survey, const struct sched_thread *thread,
		 struct candidate *candidate)
{
	const struct frozen_thread *frozen = frozen_find(&survey->tracker->frozen, thread->tid);
	const struct habit *habit = habit_of(survey, thread);
	bool is_open = is_open_choice(survey);

	candidate->period = habit->life;
	candidate->score = overlap_length(habit->life, survey->searched);
	candidate->rank = is_open ? RANK_NONE : RANK_ALIVE;
	if (habit->child_time > range_length(habit->life) / 2) {
		candidate->subject.is_script = true;
		candidate->rank = is_open ? RANK_NONE : RANK_SCRIPT;
	} else {
		rate_delay(candidate, habit, &habit->waits, is_open);
		rate_delay(candidate, habit, &habit->work, is_open);
	}
	/* Of threads that one fault delays alike, the highest priority has the deadline. */
	if (candidate->rank == RANK_DELAYED && candidate->priority < FIRST_ORDINARY_PRIORITY) {
		candidate->score *= 4 + (FIRST_ORDINARY_PRIORITY - candidate->priority) / 8;
		if (candidate->is_clear && !is_open)
			candidate->rank = RANK_REAL_TIME;
	}
	/* Some drivers' kernel threads, which have no user address, sit in state D for ever. */
	if (frozen && (frozen->owner || (frozen->state == STATE_BLOCKED && frozen->pc && !is_open)))
		candidate->rank = RANK_STUCK;
	if (is_triggers_subject(survey, thread))
		candidate->rank = RANK_SUBJECT;
}

static void consider(void *context, struct sched_thread *thread)
{
	struct survey *survey = context;
	struct habit *habit = habit_of(survey, thread);
	struct candidate candidate = {
		.subject = {.id = thread->id, .tid = thread->tid, .name = thread->name}};
	const struct candidate *best = &survey->best;

	if (survey->mark_due && survey->tracker->knows_holes)
		find_trigger_sender(survey);
	end_work(survey, habit);
	if (matches(survey, thread)) {
		survey->nr_matches++;
		rate(survey, thread, &candidate);
	}
	if (candidate.rank > best->rank ||
	    (candidate.rank == best->rank && candidate.score > best->score))
		survey->best = candidate;
	*habit = (struct habit){0};
}

static int refuse_name(const struct survey *survey)
{
	const struct thread_table *table = &survey->tracker->table;
	char buffer[NEAREST_NAMES * (COMM_SIZE + 2)];
	struct text list = text_buffer(buffer, sizeof(buffer));

	for (int i = 0; i < NEAREST_NAMES; i++) {
		struct nearest nearest = {.typed = survey->name};

		for (u32 name = NO_NAME + 1; name < table->nr_names; name++)
			if (table->names[name].comm.text[0])
				nearest_offer(&nearest, table->names[name].comm.text);
		if (!nearest.best)
			break;
		text_printf(&list, "%s%s", i ? ", " : "; the nearest are ", nearest.best);
		*(char *)nearest.best = '\0';
	}
	return refuse("no thread in %s has the name or tid '%s'%s", survey->tracker->reader->path,
		      survey->name, buffer);
}

static bool has_range(const struct question *question)
{
	return question->range.from || question->range.to != ~0ULL;
}

static void set_period(struct survey *survey)
{
	const struct question *question = survey->analysis->question;
	const struct noted_trigger *trigger = survey->trigger;
	const struct sending *mark = &survey->trigger_mark;
	struct subject *subject = &survey->analysis->subject;
	struct explanation *result = survey->analysis->result;
	bool is_mark = notes_trigger_is(survey->tracker->notes, "mark");
	u64 start = survey->tracker->holes[0].to;

	result->period = survey->best.period;
	result->reason =
		survey->best.has_delay ? "its most unusual delay" : "all of its recorded time";
	if (has_range(question)) {
		result->period.from = question->range.from ? question->range.from : start;
		result->period.to =
			question->range.to != ~0ULL ? question->range.to : survey->tracker->end;
		result->reason = "as asked";
	} else if (trigger->start && !is_open_choice(survey)) {
		/* mrec may have been slow to read the mark. */
		u64 lag = is_mark && mark->sender ? less_or_zero(trigger->time, mark->time) : 0;

		result->period =
			(struct time_range){less_or_zero(trigger->start, lag), trigger->time - lag};
		result->reason = "the stall that the trigger measured";
		subject->is_measured = true;
	} else if (is_mark && mark->sender) {
		result->period =
			(struct time_range){mark->previous ? mark->previous : start, mark->time};
		result->reason = mark->previous ? "since the previous mark" : "up to the mark";
	}
	result->period.to = MAX(result->period.to, result->period.from);
}

static void prepare(struct survey *survey)
{
	const struct question *question = survey->analysis->question;
	const struct notes *notes = survey->tracker->notes;
	const struct noted_trigger *trigger = survey->trigger = &notes->trigger;
	u64 tid;

	survey->name = question->thread;
	survey->tid = survey->name ? NO_TASK : trigger->tid;
	survey->pid = survey->name ? NO_TASK : trigger->pid;
	if (survey->name && !parse_number(survey->name, 1, INT32_MAX, &tid))
		survey->tid = tid;
	survey->searched = question->range;
	if (!has_range(question) && trigger->start)
		survey->searched = (struct time_range){trigger->start, trigger->time};
	if (notes_trigger_is(notes, "mark"))
		survey->mark_due = trigger->time;
	else if (notes_trigger_is(notes, "silence"))
		survey->mark_due = trigger->start;
	survey->last_mark.pid = NO_TASK;
}

int subject_choose(struct analysis *analysis, struct pool pool)
{
	static const struct tracker_visitor visitor = {note_record, note_step, consider};
	struct survey survey = {.analysis = analysis, .tracker = &analysis->tracker};
	struct verdict *verdict = &analysis->result->verdict;
	int error;

	survey.habits = pool_alloc(&pool, survey.tracker->table.capacity * sizeof(struct habit));
	if (!survey.habits)
		return fail_for_memory(survey.tracker->reader);
	prepare(&survey);
	if (is_open_choice(&survey) && !has_range(analysis->question) &&
	    notes_trigger_is_kernel_bug(survey.tracker->notes)) {
		cannot_tell(verdict);
		verdict_say(verdict, "the kernel's message is the best lead, and it is not about a "
				     "delay. To see where a thread's time went, name it");
		return 0;
	}
	error = tracker_replay(survey.tracker, &visitor, &survey);
	if (error || (survey.name && !survey.nr_matches))
		return error ? error : refuse_name(&survey);
	/* Every thread that was woken would seem to want a CPU for ever. */
	if (survey.tracker->types_seen & 1U << SCHED_WAKING &&
	    !(survey.tracker->types_seen & 1U << SCHED_SWITCH)) {
		cannot_tell(verdict);
		verdict_say(verdict, "the kernel recorded wake-ups, but no switch");
		return 0;
	}

	bool is_guess = !survey.name && survey.pid != NO_TASK && survey.nr_matches > 1 &&
			survey.best.rank != RANK_SUBJECT;

	if (survey.best.rank > (is_guess ? RANK_ALIVE : RANK_NONE)) {
		analysis->subject = survey.best.subject;
		analysis->subject.is_guess = is_guess;
		set_period(&survey);
		return 0;
	}
	cannot_tell(verdict);
	if (is_guess)
		verdict_say(verdict,
			    "the records do not show which thread of process %u is meant, "
			    "and none had an unusual delay. Name a thread",
			    survey.pid);
	else if (!is_open_choice(&survey))
		verdict_say(verdict, "the records show nothing of the trigger's thread");
	else
		verdict_say(verdict, "no thread had a delay that stands out from its ordinary "
				     "rounds. Name a thread, or let the application send a mark");
	return 0;
}
