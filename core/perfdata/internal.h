#pragma once

#include "core/api/writer.h"

/* put.c */
void writer_patch(struct writer *writer, const void *bytes, size_t size, u64 offset);
void writer_seek(struct writer *writer, u64 offset);
void writer_sync(struct writer *writer); /* if it is durable */

/* events.c */
void writer_update_ids(struct writer *writer); /* if descriptors were opened since */
void writer_event_features(struct writer *writer);
