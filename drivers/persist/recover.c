/* Finds in the store what each section of the last run left, and saves it as a capture. */
#include "drivers/persist/persist.h"

static void find_description(struct chunk *chunk, u64 offset, void *context)
{
	struct recovery *recovery = context;
	bool is_earlier_section = !recovery->serial || chunk->section < recovery->last.section;

	if (chunk->kind != CHUNK_DESCRIPTION || chunk->section < recovery->section)
		return;
	if (is_earlier_section ||
	    (chunk->section == recovery->last.section && chunk->serial > recovery->serial)) {
		recovery->last = *chunk;
		recovery->serial = chunk->serial;
		recovery->description_offset = offset;
	}
}

bool chunk_is_usable(const struct recovery *recovery, const struct chunk *chunk)
{
	return chunk->kind == CHUNK_SAMPLES && chunk->section == recovery->section &&
	       chunk->serial <= recovery->serial;
}

static void find_end(struct chunk *chunk, u64 offset, void *context)
{
	struct recovery *recovery = context;

	if (chunk_is_usable(recovery, chunk) && chunk->time > recovery->last.time)
		recovery->last = *chunk;
}

static void add_size(struct chunk *chunk, u64 offset, void *context)
{
	struct recovery *recovery = context;

	if (chunk_is_usable(recovery, chunk) && chunk->time >= recovery->capture->start_time)
		recovery->samples_size += chunk->size;
}

static struct recovery *current; /* for the saver's callback */

static void write_capture(struct capture *capture)
{
	/* The oldest make way; how much the rest takes is a guess. */
	u64 room = capture->size_limit -
		   MIN(capture->size_limit / 2, current->description->size + 32 * KIB);

	while (current->samples_size > room) {
		capture->start_time += (capture->end_time - capture->start_time) / 4 + 1;
		capture->is_full = true;
		current->samples_size = 0;
		store_for_each(current->store, add_size, current);
	}
	rebuild_file(current);
}

int recover_next(struct store *store, unsigned *section, struct capture *capture, void *memory)
{
	struct recovery recovery = {.capture = capture,
				    .store = store,
				    .section = (u16)*section,
				    .description = memory};

	store_for_each(store, find_description, &recovery);
	if (!recovery.serial || !store_read(store, recovery.description_offset))
		return 0;
	memcpy(recovery.description, store->buffer, chunk_span(store->buffer));
	recovery.pool = (struct pool){(u8 *)memory + chunk_span(store->buffer), 0};
	recovery.pool.left = RECOVERY_MEMORY(store) - chunk_span(store->buffer);
	*section = recovery.section = recovery.last.section;
	store_for_each(store, find_end, &recovery);

	*capture =
		(struct capture){.name = "reset", .nr_causes = 1, .end_time = recovery.last.time};
	capture->start_time = capture->end_time - MIN(capture->end_time, recovery.last.window);
	capture->causes[0] =
		(struct cause){.time = capture->end_time,
			       .cpu = -1,
			       .automatic = true,
			       .source = "reset",
			       .detail = "it ends at the last checkpoint that mrec could make"};
	store_for_each(store, add_size, &recovery);
	current = &recovery;
	capture_save(capture, recovery.samples_size + recovery.description->size, write_capture);
	current = NULL;
	return 1;
}
