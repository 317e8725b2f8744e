#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include "core/api/perf_abi.h"
#include "core/api/sys.h"

#define MAX_SEGMENTS 64

static size_t find_in_notes(int fd, u64 offset, u64 size, u8 *build_id)
{
	u32 words[256];
	ssize_t length = sys_pread(fd, words, MIN(size, sizeof(words)), offset);

	for (u64 at = 0; length > 0 && at + sizeof(Elf32_Nhdr) <= (u64)length;) {
		const Elf32_Nhdr *note = (const void *)((u8 *)words + at);
		u64 content = at + sizeof(*note) + ROUND_UP((u64)note->n_namesz, 4);

		at = content + ROUND_UP((u64)note->n_descsz, 4);
		if (at <= (u64)length && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
		    memcmp(note + 1, "GNU", 4) == 0) {
			size = MIN(note->n_descsz, BUILD_ID_MAX);
			memcpy(build_id, (u8 *)words + content, size);
			return size;
		}
	}
	return 0;
}

size_t build_id_of_notes(const char *path, u8 *build_id)
{
	int fd = sys_open(path, O_RDONLY);
	size_t size = fd < 0 ? 0 : find_in_notes(fd, 0, UINT32_MAX, build_id);

	sys_close(&fd);
	return size;
}

static size_t find_in_elf(int fd, u64 start, u8 *build_id)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} file;
	union {
		Elf32_Phdr narrow;
		Elf64_Phdr wide;
	} segment;
	size_t size = 0;

	if (sys_pread(fd, &file, sizeof(file), start) != sizeof(file) ||
	    memcmp(file.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return 0;

	bool wide = file.wide.e_ident[EI_CLASS] == ELFCLASS64;
	u64 table = start + (wide ? file.wide.e_phoff : file.narrow.e_phoff);
	size_t count = MIN(wide ? file.wide.e_phnum : file.narrow.e_phnum, MAX_SEGMENTS);
	ssize_t entry = wide ? sizeof(segment.wide) : sizeof(segment.narrow);

	for (size_t i = 0; i < count && !size; i++) {
		if (sys_pread(fd, &segment, entry, table + i * entry) != entry)
			break;
		if (segment.wide.p_type == PT_NOTE)
			size = find_in_notes(
				fd,
				start + (wide ? segment.wide.p_offset : segment.narrow.p_offset),
				wide ? segment.wide.p_filesz : segment.narrow.p_filesz, build_id);
	}
	return size;
}

size_t build_id_of_elf(int fd, u8 *build_id)
{
	return find_in_elf(fd, 0, build_id);
}

size_t build_id_of_vdso(u8 *build_id)
{
	int fd = sys_open("/proc/self/mem", O_RDONLY);
	size_t size = fd < 0 ? 0 : find_in_elf(fd, getauxval(AT_SYSINFO_EHDR), build_id);

	sys_close(&fd);
	return size;
}
