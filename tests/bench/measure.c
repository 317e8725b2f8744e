/* measure COMMAND: its CPU seconds and peak KiB, on stdout. A child of Python's would inherit its
 * size. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct rusage usage;
	int status = 1;

	if (argc > 1 && !fork()) {
		execvp(argv[1], argv + 1);
		_exit(127);
	}
	wait4(-1, &status, 0, &usage);
	printf("\nmeasured %f %ld\n",
	       (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
		       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6,
	       usage.ru_maxrss);
	return status != 0;
}
