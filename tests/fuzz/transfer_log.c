/* Any log: finds its lines, repairs them and lists the missing ones. */
#include <stdlib.h>

#include "drivers/transfer/assemble.h"
#include "drivers/transfer/scan.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct scanner *scanner = scanner_new();

	for (size_t i = 0; i < size; i++)
		scan_byte(scanner, data[i]);
	for (size_t i = 0; i < scanner->inbox.count; i++) {
		struct assembly assembly;

		if (assemble(&scanner->inbox.transfers[i], &assembly) ||
		    (assembly.missing && !assembly.missing_list[0]))
			abort();
		assembly_free(&assembly);
	}
	scanner_free(scanner);
	return 0;
}
