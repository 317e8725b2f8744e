/* spin SECONDS: use that much CPU time in burn(), called from main(). Without SECONDS, forever. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static __attribute__((noinline)) void burn(void)
{
	for (unsigned long i = 0; i < 200000; i++)
		sink += i;
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1e9;

	while ((double)clock() / CLOCKS_PER_SEC < seconds)
		burn();
	return 0;
}
