/* Spends 60%, 30% and 10% of SECONDS of CPU time in three functions, each with its own caller. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* By the clock, not by a count of turns: a shared core changes speed. */
#define PART(name)                                                                                 \
	__attribute__((noinline)) static void name(double seconds)                                 \
	{                                                                                          \
		for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)                   \
			for (int turn = 0; turn < 100000; turn++)                                  \
				sink += turn;                                                      \
	}                                                                                          \
	__attribute__((noinline)) static void call_##name(double seconds)                          \
	{                                                                                          \
		name(seconds);                                                                     \
		sink++;                                                                            \
	}

PART(sixty)
PART(thirty)
PART(ten)

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

	while (cpu_seconds() < seconds) {
		call_sixty(0.06);
		call_thirty(0.03);
		call_ten(0.01);
	}
	return 0;
}
