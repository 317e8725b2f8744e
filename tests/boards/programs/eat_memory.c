/* Touches new pages until the out-of-memory killer ends it. */
#include <sys/mman.h>

#define CHUNK (1 << 20)

static __attribute__((noinline)) void devour(volatile char *chunk)
{
	for (int at = 0; at < CHUNK; at += 4)
		chunk[at] = 1;
}

int main(void)
{
	for (;;) {
		void *chunk =
			mmap(0, CHUNK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (chunk == MAP_FAILED)
			return 1;
		devour(chunk);
	}
}
