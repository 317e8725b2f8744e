#include "core/api/watcher.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "core/api/clock.h"
#include "core/api/error.h"
#include "core/api/sys.h"
#include "core/base/internal.h"

static int poll_fd = -1;
static struct timer *timers; /* soonest first */
static sigset_t signals;
static struct watch signal_watch;
static void (*signal_handler)(int signal);
static bool is_stopped;

int watch_also(struct watch *watch, int fd, u32 events)
{
	struct epoll_event event = {.events = events, .data.ptr = watch};

	if (epoll_ctl(poll_fd, EPOLL_CTL_ADD, fd, &event) &&
	    (errno != EEXIST || epoll_ctl(poll_fd, EPOLL_CTL_MOD, fd, &event)))
		return fail_errno(-errno, "cannot watch a descriptor");
	return 0;
}

int watch_set(struct watch *watch, u32 events)
{
	return watch_also(watch, watch->fd, events);
}

void watch_remove(struct watch *watch)
{
	epoll_ctl(poll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
}

void timer_cancel(struct timer *timer)
{
	for (struct timer **place = &timers; *place; place = &(*place)->next) {
		if (*place == timer) {
			*place = timer->next;
			return;
		}
	}
}

static void timer_set(struct timer *timer, u64 due, u64 period)
{
	struct timer **place = &timers;

	timer_cancel(timer);
	while (*place && (*place)->due <= due)
		place = &(*place)->next;
	timer->due = due;
	timer->period = period;
	timer->next = *place;
	*place = timer;
}

void timer_after(struct timer *timer, u64 ns)
{
	timer_set(timer, monotonic_ns() + ns, 0);
}

void timer_every(struct timer *timer, u64 ns)
{
	timer_set(timer, (monotonic_ns() / ns + 1) * ns, ns);
}

/* Runs what is due, and returns the milliseconds to the next timer, or -1. */
static int run_timers(void)
{
	u64 now = monotonic_ns();

	/* What falls due meanwhile waits for the next turn, so timers cannot starve a trigger. */
	while (timers && timers->due <= now && !is_stopped) {
		struct timer *timer = timers;

		timers = timer->next;
		if (timer->period)
			timer_every(timer, timer->period);
		timer->expired(timer);
	}
	if (is_stopped || !timers)
		return is_stopped ? 0 : -1;
	now = MIN(monotonic_ns(), timers->due);
	return (int)MIN((timers->due - now + NS_PER_MS - 1) / NS_PER_MS, INT32_MAX);
}

static void read_signal(struct watch *watch, u32 events)
{
	struct signalfd_siginfo info;

	if (sys_read(watch->fd, &info, sizeof(info)) == sizeof(info))
		signal_handler((int)info.ssi_signo);
}

void watcher_block_signals(void)
{
	static const u8 handled[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR2, SIGCHLD};

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
		sigaddset(&signals, handled[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGCHLD, SIG_DFL); /* if it were ignored, exit statuses would vanish */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

int watcher_init(void (*on_signal)(int signal))
{
	watcher_block_signals();
	signal_handler = on_signal;
	poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (poll_fd < 0)
		return fail_errno(-errno, "cannot use epoll (CONFIG_EPOLL)");
	signal_watch.fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signal_watch.fd < 0)
		return fail_errno(-errno, "cannot use signalfd (CONFIG_SIGNALFD)");
	signal_watch.ready = read_signal;
	return watch_set(&signal_watch, EPOLLIN);
}

static void dispatch(struct watch *watch, u32 events)
{
	u64 *busy_ns = watch->busy_ns;
	u64 start = busy_ns ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;

	watch->ready(watch, events);
	if (busy_ns)
		*busy_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
}

int watcher_run(void)
{
	while (!is_stopped) {
		/* One at a time, since a callback may close what is ready next. */
		struct epoll_event event;
		int ready = epoll_wait(poll_fd, &event, 1, run_timers());

		if (ready < 0 && errno != EINTR)
			return fail_errno(-errno, "cannot wait for events");
		if (ready > 0)
			dispatch(event.data.ptr, event.events);
	}
	is_stopped = false;
	return 0;
}

void watcher_stop(void)
{
	is_stopped = true;
}
