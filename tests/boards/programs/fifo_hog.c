/*
 * Takes every CPU at SCHED_FIFO 50: a second in before_message(), then "hog stall" to the kernel
 * log, then three seconds in after_message().
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;
static int kmsg;

static __attribute__((noinline)) double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

#define PHASE(name)                                                                                \
	static __attribute__((noinline)) void name(double seconds)                                 \
	{                                                                                          \
		for (double end = now() + seconds; now() < end;)                                   \
			for (int turn = 0; turn < 100000; turn++)                                  \
				sink += turn;                                                      \
	}

PHASE(before_message)
PHASE(after_message)

static void *hog(void *argument)
{
	struct sched_param priority = {.sched_priority = 50};
	long cpu = (long)argument;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) ||
	    pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority))
		errx(1, "cannot take CPU %ld", cpu);
	before_message(1);
	if (cpu == 0 && write(kmsg, "hog stall\n", 10) != 10)
		err(1, "/dev/kmsg");
	after_message(3);
	return NULL;
}

int main(void)
{
	pthread_t thread;

	kmsg = open("/dev/kmsg", O_WRONLY);
	for (long cpu = sysconf(_SC_NPROCESSORS_ONLN) - 1; cpu > 0; cpu--)
		if (pthread_create(&thread, NULL, hog, (void *)cpu))
			errx(1, "cannot start a thread");
	hog(NULL);
	return 0;
}
