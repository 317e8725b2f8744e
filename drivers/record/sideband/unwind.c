#include "drivers/record/sideband/unwind.h"

#include <link.h>
#include <sys/auxv.h>

#include "core/api/memory.h"

/* A stack passes through the program and a few libraries. */
#define OPEN_FILES   4
#define KNOWN_RANGES 4

/* The numbers by which the library knows files. */
enum {
	FILE_NONE,
	FILE_OWN_VDSO,
	FILE_OTHER_VDSO, /* of the other word size, or ARM's signal page: mrec cannot read those */
	FILE_FIRST       /* plus the file's place in the table */
};

struct table_unwinder {
	struct unwinder *library;
	enum unwind_arch arches[2]; /* by sample->is_32_bit */
	struct table *table;
	const struct sample *sample;
	struct ancestry ancestry; /* of its process, not yet walked */
	struct open_file {
		uintptr_t file;
		int fd;
	} open_files[OPEN_FILES];
	u32 nr_opened; /* since the last rest */
	bool has_missed_file;
	/* Of the current sample: the parts of its mappings that no newer one hides. */
	struct range {
		u64 start, end;
		struct entry *entry;
	} ranges[KNOWN_RANGES];
	u32 nr_ranges;
};

static struct mapped mapped_by(const struct table_unwinder *unwinder, const struct entry *entry)
{
	const struct file *file = file_at(&unwinder->table->files, entry->file);

	return (struct mapped){unwinder->sample->pid, file->device, file->inode, entry->start,
			       .length = (u64)entry->length * MAP_UNIT};
}

/* A file may be rewritten under the same inode, so each new mapping is checked once. */
static uintptr_t number_of(struct table_unwinder *unwinder, struct entry *entry)
{
	const struct file *file = file_at(&unwinder->table->files, entry->file);
	bool has_own_word_size = unwinder->sample->is_32_bit == (sizeof(long) == sizeof(u32));

	if (file->path[0] == '[')
		return has_own_word_size && strcmp(file->path, "[vdso]") == 0 ? FILE_OWN_VDSO
									      : FILE_OTHER_VDSO;
	if (entry->check >= CHECK_DUE) {
		struct mapped mapped = mapped_by(unwinder, entry);
		struct identity identity = file->identity;

		entry->check = CHECK_FAILED;
		if (identify(&mapped, file->path, &identity))
			table_set_identity(unwinder->table, entry, &identity);
	}
	return file->inode && entry->check == CHECK_DONE ? FILE_FIRST + entry->file : FILE_NONE;
}

static struct entry *entry_at(struct table_unwinder *unwinder, u64 address)
{
	struct range range = {0, UINT64_MAX, NULL};

	for (u32 i = 0; i < MIN(unwinder->nr_ranges, KNOWN_RANGES); i++)
		if (address >= unwinder->ranges[i].start && address < unwinder->ranges[i].end)
			return unwinder->ranges[i].entry;

	struct ancestry walk = unwinder->ancestry;

	while ((range.entry = ancestry_next_mapping(unwinder->table, &walk))) {
		u64 start = range.entry->start, end = start + (u64)range.entry->length * MAP_UNIT;

		if (address < start) {
			range.end = MIN(range.end, start);
		} else if (address >= end) {
			range.start = MAX(range.start, end);
		} else {
			unwinder->ranges[unwinder->nr_ranges++ % KNOWN_RANGES] = (struct range){
				MAX(range.start, start), MIN(range.end, end), range.entry};
			break;
		}
	}
	return range.entry;
}

static bool locate(void *context, u64 address, struct unwind_mapping *mapping)
{
	struct table_unwinder *unwinder = context;
	struct entry *entry = entry_at(unwinder, address);

	if (!entry)
		return false;
	mapping->file = number_of(unwinder, entry);
	mapping->offset = address - entry->start + (u64)entry->pgoff * MAP_UNIT;
	mapping->is_vdso = mapping->file < FILE_FIRST;
	return true;
}

/* The section headers end the vDSO. */
static ssize_t read_vdso(void *buffer, size_t size, u64 offset)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	size_t end = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;

	if (offset >= end)
		return 0;
	size = MIN(size, end - (size_t)offset);
	memcpy(buffer, (const u8 *)header + offset, size);
	return (ssize_t)size;
}

static int open_file(struct table_unwinder *unwinder, u32 place)
{
	const struct table *table = unwinder->table;
	const struct file *file = file_at(&table->files, place);
	struct ancestry walk = unwinder->ancestry;

	for (struct entry *entry; (entry = ancestry_next_mapping(table, &walk));) {
		if (entry->file != place)
			continue;

		struct mapped mapped = mapped_by(unwinder, entry);
		int fd = mapped_open(&mapped, file->path, &file->identity);

		/* A new link or owner changes the stamp too, so the next stack looks again. */
		if (fd < 0)
			entry->check = file->identity.stamp ? CHECK_DUE : CHECK_FAILED;
		return fd;
	}
	return -ENOENT;
}

static int descriptor_of(struct table_unwinder *unwinder, uintptr_t file)
{
	struct open_file *open = unwinder->open_files;

	for (u32 i = 0; i < MIN(unwinder->nr_opened, OPEN_FILES); i++)
		if (open[i].file == file)
			return open[i].fd;
	open += unwinder->nr_opened % OPEN_FILES;
	if (unwinder->nr_opened++ >= OPEN_FILES)
		sys_close(&open->fd);
	*open = (struct open_file){file, open_file(unwinder, (u32)file - FILE_FIRST)};
	unwinder->has_missed_file |= open->fd < 0;
	return open->fd;
}

static ssize_t read_mapped(void *context, uintptr_t file, void *buffer, size_t size, u64 offset)
{
	struct table_unwinder *unwinder = context;

	if (file < FILE_FIRST)
		return file == FILE_OWN_VDSO ? read_vdso(buffer, size, offset) : 0;
	return sys_pread(descriptor_of(unwinder, file), buffer, size, offset);
}

struct table_unwinder *table_unwinder_new(size_t size)
{
	struct table_unwinder *unwinder = arena_alloc(sizeof(*unwinder));
	void *memory = unwinder ? plan_reserve("unwinder", size) : NULL;

	if (!memory)
		return NULL;
	unwinder->library =
		unwind_create(memory, size, &(struct unwind_files){locate, read_mapped, unwinder});
	for (int is_32_bit = 0; is_32_bit < 2; is_32_bit++)
		unwinder->arches[is_32_bit] = unwind_arch_of(kernel_machine(), is_32_bit);
	return unwinder;
}

static void begin_sample(struct table_unwinder *unwinder, struct table *table,
			 const struct sample *sample)
{
	unwinder->table = table;
	unwinder->sample = sample;
	unwinder->ancestry = ancestry_of(table, sample->pid, sample->pid, sample->time, true);
	unwinder->nr_ranges = 0;
}

struct unwind_result table_unwind(struct table_unwinder *unwinder, struct table *table,
				  const struct sample *sample, u64 *addresses, u32 capacity)
{
	struct unwind_sample copy = {unwinder->arches[sample->is_32_bit], sample->register_mask,
				     sample->registers, sample->stack, sample->stack_size};

	/* The caches now say that the file is empty, but another process may still lead to it. */
	if (unwinder->has_missed_file)
		table_unwinder_forget(unwinder);
	begin_sample(unwinder, table, sample);
	return unwind(unwinder->library, &copy, addresses, capacity);
}

u32 table_offset_in_function(struct table_unwinder *unwinder, struct table *table,
			     const struct sample *sample, u64 address)
{
	begin_sample(unwinder, table, sample);
	return unwind_offset_in_function(unwinder->library, address);
}

void table_unwinder_rest(struct table_unwinder *unwinder)
{
	for (u32 i = 0; i < MIN(unwinder->nr_opened, OPEN_FILES); i++)
		sys_close(&unwinder->open_files[i].fd);
	unwinder->nr_opened = 0;
}

void table_unwinder_forget(struct table_unwinder *unwinder)
{
	table_unwinder_rest(unwinder);
	unwind_forget(unwinder->library);
	unwinder->has_missed_file = false;
}
