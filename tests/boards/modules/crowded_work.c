// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Writing to its parameter `run` runs one work item, during which many others come and go. */
#include <linux/module.h>
#include <linux/workqueue.h>

#define CROWD 1000

static struct work_struct crowd[CROWD];
static atomic_t runs;

static void crowd_work(struct work_struct *work)
{
	atomic_inc(&runs);
}

static void softirq_work(struct work_struct *work)
{
	atomic_dec(&runs);
}

static DECLARE_WORK(softirq_item, softirq_work);

static void long_work(struct work_struct *work)
{
	/* This one runs at once, in a softirq on top of this very worker. */
	local_bh_disable();
	queue_work(system_bh_wq, &softirq_item);
	local_bh_enable();
	for (int i = 0; i < CROWD; i++) {
		INIT_WORK(&crowd[i], crowd_work);
		schedule_work(&crowd[i]);
		if (i % 50 == 49)
			flush_work(&crowd[i]);
	}
}

static DECLARE_WORK(long_item, long_work);

static int run(const char *text, const struct kernel_param *parameter)
{
	schedule_work(&long_item);
	flush_work(&long_item);
	return 0;
}

module_param_call(run, run, NULL, NULL, 0200);
MODULE_DESCRIPTION("Work items that overlap, for mrec's tests");
MODULE_LICENSE("Dual MIT/GPL");
