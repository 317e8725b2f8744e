/*
 * bare_loop TRACEPOINT_ID PID PAGES FILE: the floor for `mrec record -e TRACEPOINT -p PID`. It has
 * the same attr, counts records, writes straight from the rings, and like mrec record never syncs.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_CPUS 512

static unsigned long samples;

static void drain(struct perf_event_mmap_page *page, int file)
{
	char *data = (char *)page + page->data_offset;
	size_t mask = page->data_size - 1, tail = page->data_tail;
	size_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	size_t to_end = page->data_size - (tail & mask),
	       first = head - tail < to_end ? head - tail : to_end;
	struct iovec spans[] = {{data + (tail & mask), first}, {data, head - tail - first}};

	for (size_t at = tail; at != head;) {
		const struct perf_event_header *record = (void *)(data + (at & mask));

		samples += record->type == PERF_RECORD_SAMPLE;
		at += record->size;
	}
	if (head != tail && writev(file, spans, 2) < 0)
		exit(1);
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

int main(int argc, char **argv)
{
	static struct perf_event_mmap_page *pages[MAX_CPUS];
	static struct pollfd rings[MAX_CPUS];
	struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
				       .size = sizeof(attr),
				       .config = atoi(argv[1]),
				       .sample_period = 1,
				       .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP |
						      PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						      PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
						      PERF_SAMPLE_RAW,
				       .inherit = 1,
				       .sample_id_all = 1};
	int cpus = (int)sysconf(_SC_NPROCESSORS_ONLN), file = creat(argv[argc - 1], 0600);

	for (int cpu = 0; cpu < cpus; cpu++) {
		rings[cpu] = (struct pollfd){
			(int)syscall(SYS_perf_event_open, &attr, atoi(argv[2]), cpu, -1, 0), POLLIN,
			0};
		pages[cpu] = mmap(NULL, (atoi(argv[3]) + 1) * getpagesize(), PROT_READ | PROT_WRITE,
				  MAP_SHARED, rings[cpu].fd, 0);
		if (pages[cpu] == MAP_FAILED)
			return 1;
	}
	while (!(rings[0].revents & POLLHUP)) {
		poll(rings, cpus, 500);
		for (int cpu = 0; cpu < cpus; cpu++)
			drain(pages[cpu], file);
	}
	printf("%lu samples\n", samples);
	return 0;
}
