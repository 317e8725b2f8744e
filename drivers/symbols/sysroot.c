/* Looks through a directory for the files that a capture needs. Only build ids count, not names. */
#include <ftw.h>
#include <stdlib.h>

#include "core/api/error.h"
#include "drivers/symbols/host.h"

#define OPEN_DIRECTORIES 32

static struct wanted *searched_for; /* nftw() passes no context */

static bool matches(const struct wanted *wanted, const struct elf *elf)
{
	return image_has_build_id(&wanted->image, elf->build_id, elf->build_id_size);
}

/* With a NULL path, the file is in the cache. */
static int offer(struct wanted *wanted, const struct elf *elf, const char *path)
{
	struct choice *choice = elf->has_code ? &wanted->binary : &wanted->debug;
	int worth = WORTH_MATCHES + (int)elf->table + (elf->has_dwarf ? WORTH_DWARF : 0);

	if (!matches(wanted, elf) || worth <= choice->worth)
		return 0;
	free(choice->path);
	*choice = (struct choice){path ? strdup(path) : NULL, worth};
	return path && !choice->path ? -1 : 0;
}

void wanted_check_cache(struct wanted *wanted)
{
	static const char *const names[] = {"/elf", "/debug"};
	char path[LONG_PATH_SIZE];
	struct elf elf;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (elf_open(&elf, cache_path(&wanted->image, names[i], path)))
			offer(wanted, &elf, NULL);
		sys_close(&elf.fd);
	}
}

static int visit_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	struct elf elf;
	int result = 0;

	if ((kind != FTW_F && kind != FTW_SL) || !elf_open(&elf, path))
		return 0;
	for (struct wanted *wanted = searched_for; wanted && !result; wanted = wanted->next)
		result = offer(wanted, &elf, path);
	sys_close(&elf.fd);
	return result;
}

static void check_own_place(const char *sysroot, struct wanted *wanted)
{
	char path[PATH_MAX];
	struct elf elf;

	if (!elf_open(&elf, format(path, sizeof(path), "%s%s", sysroot, wanted->image.path)))
		return;
	if (!matches(wanted, &elf) && !wanted->rebuilt)
		wanted->rebuilt = strdup(path);
	sys_close(&elf.fd);
}

int sysroot_search(const char *sysroot, struct wanted *list)
{
	char root[PATH_MAX];

	searched_for = list;
	/* The "/." follows a sysroot that is itself a link. FTW_MOUNT keeps out of its /proc. */
	if (nftw(format(root, sizeof(root), "%s/.", sysroot), visit_file, OPEN_DIRECTORIES,
		 FTW_PHYS | FTW_MOUNT))
		return fail_errno(-errno, "cannot search %s", sysroot);
	for (struct wanted *wanted = list; wanted; wanted = wanted->next)
		check_own_place(sysroot, wanted);
	return 0;
}
