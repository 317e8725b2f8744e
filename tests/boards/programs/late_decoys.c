/* Faults in which the records point at the wrong thread. late.h has the command line. */
#include "late.h"

#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>

#define NS_PER_MS 1000000

FUNCTION rebuild_index(void)
{
	COMPUTE(CLOCK_MONOTONIC, stall_ms);
}

/* It waits for an answer with a short timeout, and tries again. */

static int answers[2];

static void answer_late(void)
{
	rebuild_index();
	transmit(answers[1], 'a');
}

static void start_answerer(void)
{
	if (pipe(answers))
		err(1, "pipe");
	START("helper", 0, 10, &go, answer_late);
}

FUNCTION await_answer(void)
{
	cue();
	while (poll(&(struct pollfd){answers[0], POLLIN, 0}, 1, 30) < 1)
		;
	KEEP_FRAME;
}

/* It shares a condition variable with a neighbour, whose news are of no use to it. */

static pthread_mutex_t news_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static bool has_index;

static void announce(bool is_about_index)
{
	pthread_mutex_lock(&news_lock);
	has_index |= is_about_index;
	pthread_mutex_unlock(&news_lock);
	pthread_cond_broadcast(&news);
}

static void announce_index(void)
{
	rebuild_index();
	announce(true);
}

FUNCTION announce_ticks(void)
{
	for (;; usleep(40000))
		announce(false);
}

static void start_announcers(void)
{
	START("helper", 0, 10, &go, announce_index);
	START("neighbour", 0, 20, NULL, announce_ticks);
}

FUNCTION await_index(void)
{
	cue();
	pthread_mutex_lock(&news_lock);
	while (!has_index)
		pthread_cond_wait(&news, &news_lock);
	pthread_mutex_unlock(&news_lock);
	KEEP_FRAME;
}

/* Faults behind a mutex. */

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;

FUNCTION update_state(void)
{
	pthread_mutex_lock(&state_lock);
	pthread_mutex_unlock(&state_lock);
	KEEP_FRAME;
}

static void hold_for_long(void)
{
	pthread_mutex_lock(&state_lock);
	sem_post(&hog_go);
	sem_post(&holding);
	rebuild_index();
	pthread_mutex_unlock(&state_lock);
}

static void start_holder(void)
{
	START("helper", 0, 10, &go, hold_for_long);
}

static void cue_holder(void)
{
	cue();
	sem_wait(&holding);
}

/* A neighbour is ahead of it in the queue, and so is the one that wakes it. */
static void start_convoy(void)
{
	start_holder();
	START("neighbour", 0, 90, &hog_go, update_state);
}

/* A neighbour's signals interrupt its wait. */

static pid_t waiter;

static void ignore(int signal)
{
	(void)signal;
}

FUNCTION send_signals(void)
{
	for (double end = now() + 2 * stall_ms; now() < end; usleep(40000))
		syscall(SYS_tgkill, getpid(), waiter, SIGUSR1);
}

static void start_signals(void)
{
	signal(SIGUSR1, ignore);
	start_holder();
	START("neighbour", 0, 20, &hog_go, send_signals);
}

static void cue_signals(void)
{
	waiter = (pid_t)syscall(SYS_gettid);
	cue_holder();
}

/* It outgrows its reservation, and a neighbour gets the CPU that it may not use. */

FUNCTION plan_path(void)
{
	COMPUTE(CLOCK_THREAD_CPUTIME_ID, stall_ms / 10.0);
}

static void outgrow_reservation(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		uint32_t nice, priority;
		uint64_t runtime, deadline, period;
	} attr = {sizeof(attr), SCHED_DEADLINE, .runtime = 10 * NS_PER_MS,
		  .deadline = 150 * NS_PER_MS, .period = 150 * NS_PER_MS};
	cpu_set_t every_cpu;

	memset(&every_cpu, 0xff, sizeof(every_cpu));
	if (sched_setaffinity(0, sizeof(every_cpu), &every_cpu) ||
	    syscall(SYS_sched_setattr, 0, &attr, 0))
		err(1, "SCHED_DEADLINE");
	plan_path();
	KEEP_FRAME;
}

static void start_neighbour(void)
{
	START("neighbour", 0, 0, NULL, innocent_work);
}

/* The holder of its mutex is in the idle class, and an ordinary thread starves it. */

static void hold_when_idle(void)
{
	double end = now() + stall_ms;

	pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
	pthread_mutex_lock(&state_lock);
	sem_post(&holding);
	sem_post(&hog_go);
	while (now() < end)
		sched_yield();
	pthread_mutex_unlock(&state_lock);
}

static void start_idle_holder(void)
{
	START("logger", 0, 0, &go, hold_when_idle);
	START("vision", 0, 0, &hog_go, rebuild_index);
}

/* Every round has more of other work than the late one has of the fault. */

static void begin_heavy_rounds(void)
{
	ordinary_rounds = 5;
	sleep_ms = 150;
}

FUNCTION filter_input(void)
{
	COMPUTE(CLOCK_MONOTONIC, 0.6 * stall_ms);
}

FUNCTION replan(void)
{
	COMPUTE(CLOCK_MONOTONIC, 0.4 * stall_ms);
}

static void filter_on_cue(void)
{
	for (;; sem_wait(&go))
		filter_input();
}

static void start_rivals(void)
{
	begin_heavy_rounds();
	START("neighbour", 0, 85, &go, filter_on_cue);
	START("vision", 0, 90, &hog_go, replan);
}

static void cue_vision(void)
{
	sem_post(&hog_go);
}

static const struct fault faults[] = {
	{"retries", 80, start_answerer, nothing, await_answer, false},
	{"broadcasts", 80, start_announcers, nothing, await_index, false},
	{"convoy", 80, start_convoy, update_state, cue_holder, false},
	{"signals", 80, start_signals, update_state, cue_signals, false},
	{"reservation", 80, start_neighbour, nothing, outgrow_reservation, false},
	{"idle-holder", 80, start_idle_holder, update_state, cue_holder, false},
	{"usual-work", 80, begin_heavy_rounds, filter_input, replan, false},
	{"usual-rival", 80, start_rivals, cue, cue_vision, false},
};

int main(int argc, char **argv)
{
	return run_fault(faults, sizeof(faults) / sizeof(*faults), argc, argv);
}
