/* --kcore: OUTPUT/kcore_dir/ gets kallsyms, modules, and /proc/kcore cut down to the code. */
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "core/api/module.h"
#include "core/api/option.h"
#include "core/api/parse.h"

#define SOURCE "/proc/kcore"

enum {
	KERNEL,
	MODULES,
	RANGES
};

struct range {
	u64 start, end;
	u64 source_offset;
};

union elf_header {
	Elf32_Ehdr narrow;
	Elf64_Ehdr wide;
};

union segment {
	Elf32_Phdr narrow;
	Elf64_Phdr wide;
};

static int source = -1;

static int set_kcore(void *section, const char *value)
{
	return ((struct section *)section)->output_is_directory = true;
}

OPTION(kcore, "kcore", 0, NULL, OPTION_RECORD, set_kcore,
       "copy the kernel's code too, into a directory");

static int open_source(struct section *section)
{
	if (!section->output_is_directory)
		return 0;
	if (recorder.output_is_pipe)
		return refuse("--kcore writes a directory, which a pipe cannot take");
	source = sys_open(SOURCE, O_RDONLY);
	return source < 0
		       ? fail_errno(source, "--kcore cannot read " SOURCE ", which needs root and "
					    "CONFIG_PROC_KCORE")
		       : 0;
}

static int note_symbol(char *line, void *context)
{
	struct range *range = (struct range *)context + (strchr(line, '[') ? MODULES : KERNEL);
	const char *cursor = line;
	u64 address;

	if (!scan_number(&cursor, 16, &address) || strlen(cursor) < 4)
		return 0;
	if (range == context ? word_index("_stext _etext", cursor + 3) < 0
			     : (cursor[1] | 0x20) != 't')
		return 0;
	address -= address % page_size();
	range->start = range->start ? MIN(range->start, address) : address;
	range->end = MAX(range->end,
			 address + 2 * page_size()); /* the last function's length is unknown */
	return 0;
}

/* Cuts the range to the segment that holds its start; one that none holds becomes empty. */
static void find_in_source(const union elf_header *header, bool is_wide, struct range *range)
{
	size_t size = is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	u64 table = is_wide ? header->wide.e_phoff : header->narrow.e_phoff;
	union segment segment;

	for (u32 i = 0; i < (is_wide ? header->wide.e_phnum : header->narrow.e_phnum) &&
			sys_pread(source, &segment, size, table + i * size) > 0;
	     i++) {
		u64 start = is_wide ? segment.wide.p_vaddr : segment.narrow.p_vaddr;
		u64 length = is_wide ? segment.wide.p_filesz : segment.narrow.p_filesz;

		if (segment.wide.p_type != PT_LOAD || range->start - start >= length)
			continue;
		range->source_offset = (is_wide ? segment.wide.p_offset : segment.narrow.p_offset) +
				       range->start - start;
		range->end = range->start +
			     MIN(range->end - range->start, length - (range->start - start));
		return;
	}
	range->end = range->start;
}

static int copy(int from, u64 from_offset, int to, u64 to_offset, u64 size)
{
	u8 buffer[16 * KIB];

	for (u64 done = 0; done < size;) {
		ssize_t got = sys_pread(from, buffer, MIN(size - done, sizeof(buffer)),
					from_offset + done);
		int error = got > 0 ? sys_pwrite_all(to, buffer, got, to_offset + done) : (int)got;

		if (error || !got)
			return error;
		done += got;
	}
	return 0;
}

static int write_code(int to)
{
	struct range ranges[RANGES] = {0};
	union elf_header header;
	int error = (int)MIN(sys_pread(source, &header, sizeof(header), 0), 0);
	bool is_wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
	size_t entry_size = is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	u64 offset = page_size(), table = is_wide ? header.wide.e_phoff : header.narrow.e_phoff;
	u16 count = 0;

	for_each_line(note_symbol, ranges, "/proc/kallsyms");
	for (struct range *range = ranges; range < ranges + RANGES && !error; range++) {
		union segment segment;
		u64 size;

		find_in_source(&header, is_wide, range);
		size = range->end - range->start;
		if (!size)
			continue;
		if (is_wide)
			segment.wide = (Elf64_Phdr){PT_LOAD, PF_R | PF_X, offset, range->start,
						    0,       size,        size,   page_size()};
		else
			segment.narrow = (Elf32_Phdr){PT_LOAD, offset, range->start, 0,
						      size,    size,   PF_R | PF_X,  page_size()};
		error = sys_pwrite_all(to, &segment, entry_size, table + count++ * entry_size);
		if (!error)
			error = copy(source, range->source_offset, to, offset, size);
		offset += size;
	}
	*(is_wide ? &header.wide.e_phnum : &header.narrow.e_phnum) = count;
	return error    ? error
	       : !count ? -ENODATA
			: sys_pwrite_all(to, &header,
					 table < sizeof(header) ? table : sizeof(header), 0);
}

static int write_file_copy(const char *directory, const char *name)
{
	char path[2 * PATH_SIZE];
	int to = sys_open(format(path, sizeof(path), "%s/%s", directory, name),
			  O_WRONLY | O_CREAT | O_EXCL);
	int from = sys_open(format(path, sizeof(path), "/proc/%s", name), O_RDONLY),
	    error = MIN(to, 0);

	/* A kernel without modules has no list of them, and perf wants an empty one. */
	if (!error && from >= 0)
		error = strcmp(name, "kcore") == 0 ? write_code(to)
						   : copy(from, 0, to, 0, UINT64_MAX);
	sys_close(&from);
	sys_close(&to);
	return error;
}

static void copy_kernel(struct capture *capture)
{
	static const char names[][9] = {"kallsyms", "modules", "kcore"};
	char directory[PATH_SIZE + 16];
	int error;

	if (source < 0 || capture->result)
		return;
	error = mkdir(format(directory, sizeof(directory), "%s/kcore_dir", capture->path), 0700)
			? -errno
			: 0;
	for (size_t i = 0; i < ARRAY_SIZE(names) && !error; i++)
		error = write_file_copy(directory, names[i]);
	if (error) {
		capture->result = fail_errno(
			error, "the capture is whole, but the kernel could not be copied to %s",
			directory);
		format(capture->error, sizeof(capture->error), "%s", error_text());
	}
}

REGISTER(module, kcore) = {.plan = open_source, .written = copy_kernel};
