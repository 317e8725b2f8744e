/* Finds the entry (FDE) of .eh_frame or .debug_frame that describes an address. */
#include "core/analysis/unwind/internal.h"

/* DW_EH_PE: how a pointer is encoded. */
enum {
	POINTER_NATIVE = 0x00,
	POINTER_ULEB = 0x01,
	POINTER_SIGNED = 0x08,
	POINTER_FORMAT = 0x0f,
	POINTER_PC_RELATIVE = 0x10,
	POINTER_BASE = 0x70,
	POINTER_IN_SORTED_TABLE = 0x3b /* 4 signed bytes, from the start of .eh_frame_hdr */
};

struct table {
	struct unwinder *unwinder;
	const struct elf_file *elf;
	struct span span;
	bool is_debug_frame;
	u32 last_cie; /* the offset of the CIE whose fields the fde holds already, or 0 */
};

u32 stream_pointer(struct stream *stream, u8 encoding)
{
	u32 form = encoding & POINTER_FORMAT & ~POINTER_SIGNED, base = 0, value;

	if ((encoding & POINTER_BASE) == POINTER_PC_RELATIVE)
		base = elf_file_address(stream->elf, stream->at);
	if (form == POINTER_ULEB)
		return base +
		       (encoding & POINTER_SIGNED ? (u32)stream_sleb(stream) : stream_uleb(stream));
	value = stream_read(stream, form ? 1U << (form - 1) : stream->unwinder->arch->word_size);
	return base +
	       (form == 2 && encoding & POINTER_SIGNED ? (u32)sign_extend(value, 16) : value);
}

/* Gives the contents of an entry. Entries with 64-bit lengths are not supported. */
static struct stream open_entry(const struct table *table, u32 offset)
{
	struct stream entry = {table->unwinder, table->elf, offset,
			       table->span.offset + table->span.size, false};
	u32 length = stream_read(&entry, 4);

	if (!length || length > entry.end - entry.at)
		entry.has_failed = true;
	else
		entry.end = entry.at + length;
	return entry;
}

static void read_augmentation(struct stream *cie, struct stream letters, struct fde *fde)
{
	u32 size = stream_uleb(cie), end = cie->at + size, letter;

	while ((letter = stream_read(&letters, 1))) {
		if (letter == 'R')
			fde->encoding = stream_read(cie, 1);
		else if (letter == 'P')
			stream_pointer(cie, stream_read(cie, 1));
		else if (letter == 'L')
			stream_read(cie, 1);
	}
	cie->at = end;
}

static bool read_cie(const struct table *table, u32 offset, struct fde *fde)
{
	struct stream cie = open_entry(table, offset);
	u32 id = stream_read(&cie, 4), version = stream_read(&cie, 1);
	u32 first_letter = stream_read(&cie, 1);
	struct stream letters = cie;

	for (u32 letter = first_letter; letter;)
		letter = stream_read(&cie, 1);
	if (version >= 4)
		stream_read(&cie, 2); /* the sizes of an address and of a segment selector */
	fde->code_factor = stream_uleb(&cie);
	fde->data_factor = stream_sleb(&cie);
	fde->return_column = stream_uleb(&cie);
	fde->encoding = POINTER_NATIVE;
	fde->has_augmentation = first_letter == 'z';
	if (fde->has_augmentation)
		read_augmentation(&cie, letters, fde);
	fde->initial = cie;
	return !cie.has_failed && id == (table->is_debug_frame ? ~0U : 0) &&
	       (!first_letter || fde->has_augmentation);
}

/* Gives the offset of the next entry, or 0. The size is 0 unless this one is a sound FDE. */
static u32 read_entry(struct table *table, u32 offset, struct fde *fde)
{
	struct stream entry = open_entry(table, offset);
	u32 pointer = stream_read(&entry, 4);
	u32 cie = table->is_debug_frame ? table->span.offset + pointer : offset + 4 - pointer;

	fde->start = fde->size = 0;
	if (entry.has_failed)
		return 0;
	if (pointer == (table->is_debug_frame ? ~0U : 0))
		return entry.end;
	if (cie != table->last_cie)
		table->last_cie = read_cie(table, cie, fde) ? cie : 0;
	if (!table->last_cie)
		return entry.end;
	fde->start = stream_pointer(&entry, fde->encoding);
	fde->size = stream_pointer(&entry, fde->encoding & POINTER_FORMAT);
	fde->program = entry;
	/* The linker leaves the entries of discarded functions in .debug_frame, at address 0. */
	if (entry.has_failed || !fde->start)
		fde->size = 0;
	return entry.end;
}

/* Gives the entry's offset, or 0 if .eh_frame_hdr has no sorted table. */
static u32 search_header(struct table *table, u32 address)
{
	const struct elf_file *elf = table->elf;
	struct span span = elf->eh_frame_hdr;
	struct stream header = {table->unwinder, elf, span.offset, span.offset + span.size, false};
	u32 base = elf_file_address(elf, span.offset), encodings = stream_read(&header, 4);
	u32 eh_frame = stream_pointer(&header, encodings >> 8), low = 0, high;

	if (header.has_failed)
		return 0;
	table->span = elf_file_rest(elf, eh_frame);
	if (encodings >> 24 != POINTER_IN_SORTED_TABLE)
		return 0;
	high = stream_pointer(&header, encodings >> 16);
	while (high - low > 1) {
		u32 middle = low + (high - low) / 2;
		u32 start = file_peek(table->unwinder, elf->id, header.at + 8 * middle, 4);

		if ((s32)start <= (s32)(address - base))
			low = middle;
		else
			high = middle;
	}
	return table->span.offset + base - eh_frame +
	       file_peek(table->unwinder, elf->id, header.at + 8 * low + 4, 4);
}

/*
 * The zones span the code once, so that code without entries, as in BusyBox, needs no search. A
 * debug file lacks the code, but a table has about a byte for four of it.
 */
static u32 zone_size_of(const struct table *table)
{
	u32 code_size = 4 * table->span.size;

	for (u32 i = 0; i < table->elf->nr_segments; i++)
		code_size = MAX(code_size, table->elf->segments[i].span.size);
	return code_size / INDEX_ZONES + 1;
}

static struct frame_index *index_of(const struct table *table)
{
	struct unwinder *unwinder = table->unwinder;
	struct frame_index *index = unwinder->indexes;

	for (; index < unwinder->indexes + unwinder->nr_indexes; index++)
		if (index->file == table->elf->id && index->table == table->span.offset)
			return index;
	index = &unwinder->indexes[unwinder->next_index++ % unwinder->nr_indexes];
	memset(index, 0, sizeof(*index));
	index->file = table->elf->id;
	index->zone_size = zone_size_of(table);
	index->table = index->scanned = table->span.offset;
	return index;
}

static u32 part_of(const struct table *table, u32 offset)
{
	return (offset - table->span.offset) / (table->span.size / INDEX_PARTS + 1);
}

/* A table that is too long for one stack's fuel is continued with the next stack. */
static void extend_index(struct table *table, struct frame_index *index, struct fde *fde)
{
	while (index->scanned) {
		u32 next = read_entry(table, index->scanned, fde);
		u32 part = part_of(table, index->scanned), zone = fde->start / index->zone_size;
		u32 more_zones = (fde->start + fde->size) / index->zone_size - zone;

		if (table->unwinder->fuel <= 0)
			return;
		if (fde->size && part < INDEX_PARTS) {
			if (!index->parts[part].first)
				index->parts[part].first = index->scanned;
			for (u32 i = 0; i <= MIN(more_zones, INDEX_ZONES); i++, zone++)
				index->parts[part].zones[zone % INDEX_ZONES / 32] |= 1U
										     << zone % 32;
		}
		index->scanned = next;
	}
}

static bool search_index(struct table *table, u32 address, struct fde *fde)
{
	struct frame_index *index = index_of(table);
	u32 zone = address / index->zone_size % INDEX_ZONES;

	extend_index(table, index, fde);
	for (u32 part = 0; part < INDEX_PARTS; part++) {
		if (!(index->parts[part].zones[zone / 32] & 1U << zone % 32))
			continue;
		for (u32 at = index->parts[part].first; at && part_of(table, at) == part;) {
			at = read_entry(table, at, fde);
			if (address - fde->start < fde->size)
				return true;
		}
	}
	return false;
}

bool fde_find(struct unwinder *unwinder, const struct elf_file *elf, bool in_debug_frame,
	      u32 address, struct fde *fde)
{
	struct table table = {unwinder, elf, in_debug_frame ? elf->debug_frame : elf->eh_frame,
			      IS_ENABLED(CONFIG_UNWIND_DEBUG_FRAME) && in_debug_frame, 0};
	u32 offset = in_debug_frame ? 0 : search_header(&table, address);

	if (offset)
		read_entry(&table, offset, fde);
	else if (table.span.size <= 4 || !search_index(&table, address, fde))
		return false;
	if (address - fde->start >= fde->size)
		return false;
	if (fde->has_augmentation)
		stream_read(&fde->program, stream_uleb(&fde->program));
	return true;
}
