#include <fcntl.h>

#include "core/api/event.h"
#include "core/api/ring.h"
#include "core/api/sys.h"
#include "core/api/writer.h"
#include "tests/unit/seam.h"
#include "tests/unit/unit.h"

#define IDS       9000 /* more than one record can hold */
#define FILE_SIZE (512 * KIB)

static struct event_id ids[IDS];
static struct event event = {.ids = ids, .nr_ids = IDS, .max_ids = IDS, .leader = &event};

static struct event *only_event(const void *owner, const struct event *after)
{
	return after ? NULL : &event;
}

static size_t write_and_read_back(enum layout layout, u8 *bytes)
{
	static u64 buffer[KIB];
	int fd = sys_open("file", O_RDWR | O_CREAT | O_TRUNC);
	struct writer writer;

	for (u32 i = 0; i < IDS; i++)
		ids[i].id = i + 1;
	writer_open(&writer, fd, "file", layout, buffer, sizeof(buffer));
	writer.durable = layout == LAYOUT_ONCE;
	writer_events(&writer, (struct event_list){only_event, NULL});
	writer_begin_data(&writer);
	for (int round = 0; round < 3; round++) {
		writer_put_header(&writer, PERF_RECORD_FINISHED_ROUND, 0, 0);
		writer_commit(&writer);
	}
	writer_end_data(&writer);
	writer_string_feature(&writer, HEADER_HOSTNAME, "board");
	CHECK_EQ(writer_finish(&writer), 0);
	return sys_pread(fd, bytes, FILE_SIZE, 0);
}

TEST(a_pipe_lists_every_id)
{
	static _Alignas(8) u8 bytes[FILE_SIZE];
	size_t size = write_and_read_back(LAYOUT_PIPE, bytes), start = 2 * sizeof(u64);
	u64 listed = 0;

	for_each_record(record, bytes + start, size - start) {
		const u64 *id = (const void *)((const u8 *)(record + 1) + sizeof(event.attr));

		while (record->type == PERF_RECORD_HEADER_ATTR &&
		       (const u8 *)id < (const u8 *)record + record->size)
			CHECK_EQ(*id++, ++listed);
	}
	CHECK_EQ(listed, IDS);
}

TEST(short_and_interrupted_writes_change_no_byte)
{
	static u8 plain[FILE_SIZE], troubled[FILE_SIZE];

	for (enum layout layout = LAYOUT_ONCE; layout <= LAYOUT_PIPE; layout++) {
		seam = (struct seam){0};

		size_t size = write_and_read_back(layout, plain);

		for (unsigned nth = 1; nth < 40; nth++) {
			seam = (struct seam){.write_limit = 97 * nth};
			seam.calls[SEAM_WRITE].fail_at = seam.calls[SEAM_SYNC].fail_at = nth;
			seam.calls[SEAM_WRITE].error = seam.calls[SEAM_SYNC].error = EINTR;
			CHECK_EQ(write_and_read_back(layout, troubled), size);
			CHECK(memcmp(plain, troubled, size) == 0);
		}
	}
}
