/* The input is a description and then samples, sealed with good sums so that recovery reads them.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/capture/internal.h"
#include "core/recorder/internal.h"
#include "drivers/persist/persist.h"
#include "tests/unit/fuzz.h"

static _Alignas(8) u8 buffer[SECOND_LABEL], write_buffer[16 * KIB];

static u64 put_chunk(struct store *store, enum chunk_kind kind, const u8 *bytes, size_t size,
		     u64 offset)
{
	*store->buffer = (struct chunk){
		.size = size / 8 * 8, .serial = 1, .kind = kind, .time = 9, .window = 9};
	memcpy(store->buffer->bytes, bytes, size);
	store_write(store, store->buffer, offset);
	return offset + chunk_span(store->buffer);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	static struct capture capture;
	struct store store = {-1, "store", 0, 1, (void *)buffer, sizeof(buffer)};
	unsigned section = 0;
	void *memory;

	if (size > 32 * KIB)
		return 0;
	recorder = (struct recorder){.is_resident = true, .config_path = ""};
	config_parse("write-budget = 1000G", 0);
	recorder.directory = "saved";
	output = &storage_output;
	saver_buffer = write_buffer;
	store.fd = sys_open(fuzz_file(bytes, size), O_RDWR);
	store_read_run(&store);
	store.run = 1;
	store.size = put_chunk(&store, CHUNK_DESCRIPTION, bytes, size, FIRST_CHUNK);
	store.size = put_chunk(&store, CHUNK_SAMPLES, bytes + size / 16 * 8, size / 2, store.size);
	memory = calloc(1, RECOVERY_MEMORY(&store));
	if (recover_next(&store, &section, &capture, memory))
		unlink(capture.path);
	free(memory);
	sys_close(&store.fd);
	return 0;
}
