/* Asks the kernel about a program, which it can tell only while that is loaded. */
#include <sys/syscall.h>
#include <unistd.h>

#include "drivers/bpf/programs.h"

enum {
	BPF_PROG_GET_NEXT_ID = 11,
	BPF_PROG_GET_FD_BY_ID = 13,
	BPF_OBJ_GET_INFO_BY_FD = 15,
	BPF_BTF_GET_FD_BY_ID = 19
};

struct btf_info {
	u64 bytes;
	u32 size, id;
};

static int bpf(int command, void *arguments, size_t size)
{
	long result = syscall(SYS_bpf, command, arguments, size);

	return result < 0 ? -errno : (int)result;
}

static int get_info(int fd, void *info, u32 size)
{
	return bpf(BPF_OBJ_GET_INFO_BY_FD, (u64[]){(u32)fd | (u64)size << 32, (uintptr_t)info},
		   2 * sizeof(u64));
}

static struct item *find_btf(u32 id)
{
	for_each_item(item, &program_descriptions, 0, program_descriptions.used)
		if (item->kind == ITEM_BTF && item->id == id)
			return item;
	return NULL;
}

static int fetch_btf(u32 id, u64 time)
{
	int fd = bpf(BPF_BTF_GET_FD_BY_ID, &id, sizeof(id));
	struct btf_info info = {0};
	int error = fd < 0 ? fd : get_info(fd, &info, sizeof(info));
	struct item *item =
		error ? NULL : log_reserve(&program_descriptions, ITEM_BTF, id, info.size, time);

	if (item) {
		info.bytes = (uintptr_t)item->bytes;
		error = get_info(fd, &info, sizeof(info));
	}
	if (item && !error)
		log_publish(&program_descriptions);
	sys_close(&fd);
	return error || item ? error : -ENOSPC;
}

/* Gives the arrays their places from `base` on, and returns where they end. */
static u64 place_arrays(struct program_info *info, u64 base)
{
	const struct {
		u64 *pointer;
		u64 size;
	} arrays[] = {
		{&info->jited, info->jited_size},
		{&info->addresses, info->nr_addresses * sizeof(u64)},
		{&info->lengths, info->nr_lengths * sizeof(u32)},
		{&info->functions, (u64)info->nr_functions * info->function_size},
		{&info->lines, (u64)info->nr_lines * info->line_size},
		{&info->jited_lines, (u64)info->nr_jited_lines * info->jited_line_size},
		{&info->tags, info->nr_tags * sizeof(info->tag)},
	};

	info->xlated_size = info->nr_map_ids = 0;
	for (size_t i = 0; i < ARRAY_SIZE(arrays); i++) {
		*arrays[i].pointer = base;
		base += ROUND_UP(arrays[i].size, 8);
	}
	return base;
}

static int fetch_description(int fd, u64 time, const struct program_info **stored)
{
	struct program_info sizes = {0}, *info;
	int error = get_info(fd, &sizes, sizeof(sizes));
	struct item *item;

	if (!error && sizes.btf_id && !find_btf(sizes.btf_id))
		error = fetch_btf(sizes.btf_id, time);
	if (error)
		return error;
	item = log_reserve(&program_descriptions, ITEM_PROGRAM, sizes.id,
			   sizeof(sizes) + place_arrays(&sizes, 0), time);
	if (!item)
		return -ENOSPC;
	info = memset(item->bytes, 0, item->length);
	*info = sizes;
	place_arrays(&sizes, (uintptr_t)(info + 1));
	error = get_info(fd, &sizes, sizeof(sizes));
	if (!error)
		log_publish(&program_descriptions);
	*stored = info;
	return error;
}

static int fetch(u32 id, u64 time, void (*then)(int fd, const struct program_info *stored))
{
	const struct program_info *stored = NULL;
	int fd = bpf(BPF_PROG_GET_FD_BY_ID, &id, sizeof(id));
	int error = fd < 0 ? fd : fetch_description(fd, time, &stored);

	if (fd >= 0 && then)
		then(fd, error ? NULL : stored);
	sys_close(&fd);
	return error;
}

int program_fetch(u32 id, u64 time)
{
	return fetch(id, time, NULL);
}

/* Types vary in length, so the way to one leads through all before it. The kernel has checked them.
 */
static const char *btf_name(const struct item *btf, u32 type_id)
{
	/* For each kind: the words after the common three, once and for each member. */
	static const u8 extras[][2] = {
		[1] = {1, 0},  [3] = {3, 0},  [4] = {0, 3},  [5] = {0, 3},  [6] = {0, 2},
		[13] = {0, 2}, [14] = {1, 0}, [15] = {0, 3}, [17] = {1, 0}, [19] = {0, 3}};
	const struct {
		u32 magic_and_version, size, types, types_size, strings;
	} *header = (const void *)btf->bytes;
	const u8 *body = btf->bytes + header->size;
	const u32 *type = (const void *)(body + header->types);

	for (; type_id > 1; type_id--) {
		u32 kind = type[1] >> 24 & 0x1f;

		if (kind >= ARRAY_SIZE(extras))
			return NULL;
		type += 3 + extras[kind][0] + extras[kind][1] * (u16)type[1];
	}
	return (const char *)body + header->strings + type[0];
}

/* As the kernel would have named them. Even a program that did not fit gets its first name. */
static void add_names(int fd, const struct program_info *stored)
{
	u64 address = 0;
	u32 length = 0;
	struct program_info first = {.nr_addresses = 1,
				     .nr_lengths = 1,
				     .addresses = (uintptr_t)&address,
				     .lengths = (uintptr_t)&length};
	const struct item *btf = stored ? find_btf(stored->btf_id) : NULL;

	get_info(fd, &first, sizeof(first));
	for (u32 i = 0; i < (stored ? MIN(stored->nr_addresses, stored->nr_tags) : 1); i++) {
		const u8 *tag = stored ? (const u8 *)program_array(stored, stored->tags) +
						 i * sizeof(first.tag)
				       : first.tag;
		const char *name = NULL;
		char text[160];
		u64 tag_value;

		if (stored) {
			address = ((const u64 *)program_array(stored, stored->addresses))[i];
			length = ((const u32 *)program_array(stored, stored->lengths))[i];
		}
		if (btf && i < stored->nr_functions)
			name = btf_name(
				btf,
				((const u32 *)program_array(
					stored, stored->functions + i * stored->function_size))[1]);
		name = name ? name : first.name;
		memcpy(&tag_value, tag, sizeof(tag_value));
		format(text, sizeof(text), "bpf_prog_%016llx%s%s",
		       (u64)__builtin_bswap64(tag_value), *name ? "_" : "", name);
		if (address)
			name_add(&(struct perf_record_ksymbol){{PERF_RECORD_KSYMBOL, 0, 0},
							       address,
							       length,
							       KSYMBOL_BPF,
							       0},
				 text, 0);
	}
}

void programs_fetch_loaded(void (*failed)(int error))
{
	for (u32 ids[2] = {0}; !bpf(BPF_PROG_GET_NEXT_ID, ids, sizeof(ids)); ids[0] = ids[1])
		failed(fetch(ids[1], 0, add_names));
}
