/* Runs until modules/trace_unit.c has written all its blocks, which tell of runs of traced(). */
#include <fcntl.h>
#include <unistd.h>

#if defined(__x86_64__)
__asm__(".text\n.type traced, @function\ntraced: jz 1f\nnop\n1: jnz traced\njmp *%rax\n.size "
	"traced, . - traced");
#elif defined(__aarch64__)
__asm__(".text\n.type traced, %function\ntraced: cbz w0, 1f\nnop\n1: cbnz w1, traced\nbr x2\n.size "
	"traced, . - traced");
#else
__asm__(".text\n.type traced, %function\ntraced: bx lr\n.size traced, . - traced");
#endif

int main(void)
{
	int fd = open("/sys/module/trace_unit/parameters/remaining", O_RDONLY);
	char digit = 0;

	while (pread(fd, &digit, 1, 0) == 1 && digit != '0')
		for (volatile int turn = 0; turn < 20000; turn++)
			;
	return digit != '0';
}
