// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * NOR flash for a guest, kept in a file on the host through QEMU's shared-memory device. Whatever
 * was programmed when QEMU dies is there at the next boot, half-done writes included. Debian's
 * kernels have no driver for QEMU's own flash, and UBI refuses phram.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/mtd/mtd.h>
#include <linux/pci.h>

#define SHARED_MEMORY_BAR 2
#define PAGE_BYTES        256
#define PAGE_MICROSECONDS 20

static void __iomem *cells;

static int flash_read(struct mtd_info *mtd, loff_t from, size_t size, size_t *done, u_char *data)
{
	memcpy_fromio(data, cells + from, size);
	*done = size;
	return 0;
}

/* Slow, like the real thing, so that a power cut often falls inside a write. */
static int flash_write(struct mtd_info *mtd, loff_t to, size_t size, size_t *done,
		       const u_char *data)
{
	for (size_t at = 0; at < size; at += PAGE_BYTES) {
		memcpy_toio(cells + to + at, data + at, min_t(size_t, size - at, PAGE_BYTES));
		udelay(PAGE_MICROSECONDS);
	}
	*done = size;
	return 0;
}

static int flash_erase(struct mtd_info *mtd, struct erase_info *erase)
{
	memset_io(cells + erase->addr, 0xff, erase->len);
	return 0;
}

static struct mtd_info flash = {
	.name = "host_flash",
	.owner = THIS_MODULE,
	.type = MTD_NORFLASH,
	.flags = MTD_CAP_NORFLASH,
	.erasesize = 128 * 1024,
	.writesize = 1,
	.writebufsize = PAGE_BYTES,
	._read = flash_read,
	._write = flash_write,
	._erase = flash_erase,
};

static int flash_probe(struct pci_dev *device, const struct pci_device_id *id)
{
	int err = pcim_enable_device(device);

	if (err)
		return err;
	cells = pcim_iomap(device, SHARED_MEMORY_BAR, 0);
	if (!cells)
		return -ENOMEM;
	flash.size = pci_resource_len(device, SHARED_MEMORY_BAR);
	flash.dev.parent = &device->dev;
	return mtd_device_register(&flash, NULL, 0);
}

static void flash_remove(struct pci_dev *device)
{
	mtd_device_unregister(&flash);
}

static const struct pci_device_id ivshmem[] = {{PCI_DEVICE(0x1af4, 0x1110)}, {}};

static struct pci_driver flash_driver = {
	.name = "host_flash",
	.id_table = ivshmem,
	.probe = flash_probe,
	.remove = flash_remove,
};
module_pci_driver(flash_driver);

MODULE_DESCRIPTION("NOR flash in a file on the host");
MODULE_LICENSE("Dual MIT/GPL");
