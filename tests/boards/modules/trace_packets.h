/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * One block of trace says that traced() of programs/traced.c went round 16 times, and that its
 * first branch was taken for each 1 in the block's number, from the top bit down.
 */
#pragma once

#define BLOCK_MAX 80

static u8 *put_little_endian(u8 *out, u64 value, int bytes)
{
	for (; bytes--; value >>= 8)
		*out++ = value;
	return out;
}

static size_t pt_block(u8 *block, u16 number, u64 address, u64 tsc)
{
	u8 *out = block;

	memset(block, 0, BLOCK_MAX);
	for (int i = 0; i < 8; i++)
		out = put_little_endian(out, 0x8202, 2);      /* PSB */
	out = put_little_endian(out, 0x19 | tsc << 8, 8);     /* TSC */
	out = put_little_endian(out, 0x140302, 4);            /* CBR */
	out = put_little_endian(out, 0x0199, 2);              /* MODE.Exec: 64-bit */
	out = put_little_endian(out, 0x2302, 2);              /* PSBEND */
	out = put_little_endian(out, 0x71 | address << 8, 7); /* TIP.PGE */
	for (int bit = 15; bit >= 0; bit--)
		*out++ = 8 | (number >> bit & 1) << 2 | (bit > 0) << 1; /* TNT */
	*out = 0x01; /* TIP.PGD; padding follows */
	return 64;
}

static size_t etm_packets(u8 *block, u16 number, u64 address, u64 time, u32 context)
{
	u8 *out = block + 11;

	memset(block, 0, BLOCK_MAX);
	*out++ = 0x80;                             /* A-sync */
	out = put_little_endian(out, 0x040001, 3); /* trace info, trace on */
	*out++ = 0x85;                             /* a 64-bit address, with context */
	*out++ = address >> 2 & 0x7f;
	*out++ = address >> 9 & 0x7f;
	out = put_little_endian(out, address >> 16, 6);
	out = put_little_endian(out, 0xb0 | (u64)context << 8, 5); /* EL0, AArch64, not secure */
	for (int bit = 15; bit >= 0; bit--) {
		*out++ = 0xf6 | (number >> bit & 1); /* atoms */
		*out++ = 0xf6 | (bit > 0);
	}
	*out++ = 0xf7;
	*out++ = 0x02; /* time stamp */
	for (int i = 0; i < 7; i++, time >>= 7)
		*out++ = (time & 0x7f) | (i < 6) << 7;
	return out - block;
}

/* 14 bytes to a frame, each with its source's id. The last byte holds the even ones' low bits. */
static size_t etm_frames(u8 *frames, const u8 *packets, size_t size, u8 trace_id)
{
	u8 *frame = frames;

	for (size_t at = 0; at < size; at += 14, frame += 16) {
		frame[0] = trace_id << 1 | 1;
		memcpy(frame + 1, packets + at, 14);
		frame[15] = 0;
		for (int i = 2; i < 15; i += 2) {
			frame[15] |= (frame[i] & 1) << i / 2;
			frame[i] &= ~1;
		}
	}
	return frame - frames;
}
