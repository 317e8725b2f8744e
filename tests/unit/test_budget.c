/* Days of a trigger storm, through the budget's own hooks. Each boot is a process, which dies hard.
 */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/api/clock.h"
#include "core/api/module.h"
#include "core/recorder/internal.h"
#include "tests/unit/seam.h"
#include "tests/unit/unit.h"

#define BUDGET       (8 * MIB)
#define CAPTURE_SIZE (300 * KIB)
#define DAY_MINUTES  (24 * 60)
#define BOOT_MINUTES 72 /* twenty reboots a day */

static void storm_for_one_boot(u32 *written_in_minute, bool dies_while_writing)
{
	CHECK_EQ(config_parse("directory = .\nwrite-budget = 8M\n", 0), 0);
	recorder.is_resident = true;
	CHECK_EQ(modules_try(prepare), 0);
	for (int minute = 0; minute < (dies_while_writing ? 1 : BOOT_MINUTES); minute++) {
		struct capture capture = {.size_limit = MIB, .result = -EIO};

		seam.clock_ahead = minute * 60 * NS_PER_S;
		if (!minute)
			recorder.armed_at = monotonic_ns();
		if (modules_try(admit, &capture, CAPTURE_SIZE))
			continue;
		capture.writer.path = "capture";
		CHECK_EQ(modules_try(admit, &capture, 512 * KIB), 0);
		capture.writer.offset = written_in_minute[minute] =
			MIN(CAPTURE_SIZE, capture.size_limit);
		if (dies_while_writing)
			return;
		modules_call(written, &capture);
	}
}

static u64 run_days(int days, bool dies_while_writing)
{
	u32 *written = mmap(NULL, days * DAY_MINUTES * sizeof(u32), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	u64 total = 0, in_last_day = 0;
	int status;

	for (int start = 0; start < days * DAY_MINUTES; start += BOOT_MINUTES) {
		if (!fork()) {
			storm_for_one_boot(written + start, dies_while_writing);
			_exit(0);
		}
		wait(&status);
		CHECK_EQ(status, 0);
	}
	for (int minute = 0; minute < days * DAY_MINUTES; minute++) {
		total += written[minute];
		in_last_day += written[minute];
		in_last_day -= minute >= DAY_MINUTES ? written[minute - DAY_MINUTES] : 0;
		CHECK(in_last_day <= BUDGET);
	}
	return total;
}

TEST(no_day_passes_the_budget_and_later_days_get_a_new_one)
{
	CHECK(run_days(3, false) > BUDGET + BUDGET / 2);
}

TEST(a_reset_loop_stops_writing)
{
	u64 total = run_days(3, true);

	CHECK(total > 0 && total <= BUDGET);
}
