/* The unwinder's memory: caches of file blocks and of rules, both set-associative. */
#include "core/analysis/unwind/internal.h"

#define WAYS      4
#define READ_COST 128 /* in fuel, where an instruction costs 1 */

struct unwinder *unwind_create(void *memory, size_t size, const struct unwind_files *files)
{
	struct unwinder *unwinder = memory;
	size_t eighth = (size - sizeof(*unwinder)) / 8;

	if (size < UNWIND_MIN_MEMORY)
		return NULL;
	unwinder->files = *files;
	unwinder->site_sets = 4 * eighth / (WAYS * sizeof(struct site));
	unwinder->block_sets = 3 * eighth / (WAYS * sizeof(struct block));
	unwinder->nr_indexes = eighth / sizeof(struct frame_index);
	unwinder->sites = (void *)(unwinder + 1);
	unwinder->blocks = (void *)(unwinder->sites + WAYS * unwinder->site_sets);
	unwinder->indexes = (void *)(unwinder->blocks + WAYS * unwinder->block_sets);
	unwinder->last_block = unwinder->blocks;
	return unwinder;
}

void unwind_forget(struct unwinder *unwinder)
{
	u8 *start = (u8 *)unwinder + offsetof(struct unwinder, elf_files);

	memset(start, 0, (u8 *)(unwinder->indexes + unwinder->nr_indexes) - start);
}

static u32 first_of_set(struct code code, u32 sets)
{
	u32 hash = (code.offset + (u32)code.file * 0x85ebca6bU) * 0x9e3779b1U;

	return WAYS * (u32)((u64)hash * sets >> 32);
}

static bool is_same(struct code a, struct code b)
{
	return a.offset == b.offset && a.file == b.file;
}

static struct block *block_find(struct unwinder *unwinder, struct code start)
{
	struct block *set = unwinder->blocks + first_of_set(start, unwinder->block_sets);
	struct block *oldest = set;

	for (struct block *block = set; block < set + WAYS; block++) {
		if (is_same(block->start, start))
			return block;
		if (unwinder->clock - block->last_use > unwinder->clock - oldest->last_use)
			oldest = block;
	}
	if (unwinder->fuel <= 0)
		return NULL;

	ssize_t length = unwinder->files.read(unwinder->files.context, start.file, oldest->bytes,
					      BLOCK_SIZE, start.offset);

	length = MAX(length, 0);
	memset(oldest->bytes + length, 0, BLOCK_SIZE - length);
	oldest->start = start;
	unwinder->fuel -= READ_COST;
	return oldest;
}

/* Kept out of file_peek(), so that the usual case need not save registers. */
static __attribute__((noinline)) u32 peek_in_other_blocks(struct unwinder *unwinder, uintptr_t file,
							  u32 offset, unsigned size)
{
	struct block *block = unwinder->last_block;
	u32 value = 0;

	for (unsigned i = 0; i < size; i++, offset++) {
		struct code start = {file, offset & -BLOCK_SIZE};

		if (block->start.offset != start.offset || block->start.file != file) {
			block = block_find(unwinder, start);
			if (!block)
				return 0;
			block->last_use = ++unwinder->clock;
			unwinder->last_block = block;
		}
		value |= (u32)block->bytes[offset % BLOCK_SIZE] << 8 * i;
	}
	return value;
}

u32 file_peek(struct unwinder *unwinder, uintptr_t file, u32 offset, unsigned size)
{
	const struct block *block = unwinder->last_block;
	u32 value, within = offset - block->start.offset;

	if (block->start.file != file || within > BLOCK_SIZE - sizeof(value))
		return peek_in_other_blocks(unwinder, file, offset, size);
	memcpy(&value, block->bytes + within, sizeof(value));
	return value & ((1ULL << 8 * size) - 1);
}

/*
 * A new site takes the last place of its set, and each hit moves it up by one. So the many pcs that
 * are sampled once do not evict the return addresses that most stacks share.
 */
struct site *site_find(struct unwinder *unwinder, struct code code, bool is_interrupted)
{
	struct site *set = unwinder->sites + first_of_set(code, unwinder->site_sets);
	struct site *site = set;

	for (;; site++) {
		if (is_same(site->code, code) && site->is_interrupted == is_interrupted)
			break;
		if (!site->code.file || site == set + WAYS - 1)
			return memset(site, 0, sizeof(*site));
	}
	if (site > set) {
		struct site found = *site;

		*site = site[-1];
		*--site = found;
	}
	return site;
}

u32 stream_read(struct stream *stream, unsigned size)
{
	u32 at = stream->at;

	if (at > stream->end || size > stream->end - at || --stream->unwinder->fuel <= 0) {
		stream->has_failed = true;
		return 0;
	}
	stream->at += size;
	return file_peek(stream->unwinder, stream->elf->id, at, MIN(size, 4));
}

static u32 read_leb(struct stream *stream, bool is_signed)
{
	u32 value = 0, shift = 0, byte;

	do {
		byte = stream_read(stream, 1);
		if (shift < 32)
			value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && shift < 32 ? (u32)sign_extend(value, shift) : value;
}

u32 stream_uleb(struct stream *stream)
{
	return read_leb(stream, false);
}

s32 stream_sleb(struct stream *stream)
{
	return read_leb(stream, true);
}
