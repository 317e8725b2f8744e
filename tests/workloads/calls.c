/* calls COUNT: makes that many getppid calls, each one hit of a tracepoint. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	for (long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1; count > 0; count--)
		syscall(SYS_getppid);
	return 0;
}
