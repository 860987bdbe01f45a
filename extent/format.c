#include "extent/format.h"

#include <lz4.h>

#include "base/checksum.h"
#include "base/memory.h"

/* Saving less than one part in this many is not worth what each read would then cost. */
enum { PAYS_FROM = 16 };

/* Files are written over, and the salt keeps what one held before from passing as ours. */
static uint32_t block_checksum(const uint8_t *block, size_t stored, uint64_t salt)
{
    size_t skipped = sizeof(uint32_t);
    return checksum(checksum(0, &salt, sizeof salt), block + skipped,
                    sizeof(struct block_header) - skipped + stored);
}

static size_t open_size(const struct strip_writer *writer)
{
    return writer->out->count - writer->block - sizeof(struct block_header);
}

static void close_block(struct strip_writer *writer, bool is_last)
{
    uint8_t *block = writer->out->items + writer->block;
    uint32_t size = (uint32_t)open_size(writer), room = size - 1 - size / PAYS_FROM;
    vector_reserve(&writer->scratch, size);
    int stored = LZ4_compress_default((const char *)block + sizeof(struct block_header),
                                      (char *)writer->scratch.items, (int)size, (int)room);
    memcpy(block + sizeof(struct block_header), writer->scratch.items, (size_t)stored);

    struct block_header header = {0, stored > 0 ? (uint32_t)stored : size, size, is_last};
    memcpy(block, &header, sizeof header);
    header.checksum = block_checksum(block, header.stored, writer->salt);
    memcpy(block, &header, sizeof header);
    writer->out->count = writer->block + sizeof header + header.stored;
    writer->is_open = false;
}

void strip_write(struct strip_writer *writer, const void *data, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        if (writer->is_open && open_size(writer) == BLOCK_BYTES_MAX)
            close_block(writer, false);
        if (!writer->is_open) {
            writer->is_open = true;
            writer->block = writer->out->count;
            append_bytes(writer->out, &(struct block_header){0}, sizeof(struct block_header));
        }
        part = MIN(size - done, BLOCK_BYTES_MAX - open_size(writer));
        append_bytes(writer->out, (const uint8_t *)data + done, part);
    }
}

void strip_close(struct strip_writer *writer)
{
    if (writer->is_open)
        close_block(writer, true);
}

static struct slice split(struct slice *rest, size_t size)
{
    struct slice first = slice_part(*rest, 0, size);
    *rest = slice_part(*rest, size, rest->size - size);
    return first;
}

static bool split_block(struct slice *rest, uint64_t salt, struct block_header *header,
                        struct slice *payload)
{
    if (rest->size < sizeof *header)
        return false;
    memcpy(header, rest->data, sizeof *header);
    if (header->size > BLOCK_BYTES_MAX || header->stored > header->size ||
        header->stored > rest->size - sizeof *header ||
        header->checksum != block_checksum(rest->data, header->stored, salt))
        return false;
    split(rest, sizeof *header);
    *payload = split(rest, header->stored);
    return true;
}

static bool expand(const struct block_header *header, struct slice payload, byte_vector *out)
{
    vector_reserve(out, header->size);
    char *target = (char *)out->items + out->count;
    out->count += header->size;
    if (header->stored < header->size)
        return LZ4_decompress_safe((const char *)payload.data, target, (int)header->stored,
                                   (int)header->size) == (int)header->size;
    vector_copy(target, payload.data, payload.size);
    return true;
}

bool strips_unpack(struct slice blocks, uint64_t salt, slice_vector *strips)
{
    byte_vector strip = {0};
    struct block_header header;
    for (struct slice payload; split_block(&blocks, salt, &header, &payload);) {
        if (header.is_last && strip.count == 0 && header.stored == header.size)
            vector_push(strips, slice_keep(payload));
        else if (strip.count > FRAME_BYTES_MAX || !expand(&header, payload, &strip))
            break;
        else if (header.is_last)
            vector_push(strips, slice_take(&strip));
    }
    bool ok = blocks.size == 0 && !strip.items;
    vector_free(&strip);
    return ok;
}

bool strip_next_section(struct slice *rest, struct placed_section *placed)
{
    if (rest->size < sizeof placed->place)
        return false;
    memcpy(&placed->place, split(rest, sizeof placed->place).data, sizeof placed->place);
    return section_split(rest, &placed->section);
}

bool strip_next_share(struct slice *rest, struct topic_share *share, const char **topic)
{
    if (rest->size <= sizeof *share || rest->data[rest->size - 1] != '\0')
        return false;
    memcpy(share, split(rest, sizeof *share).data, sizeof *share);
    *topic = (const char *)rest->data;
    split(rest, strlen(*topic) + 1);
    return true;
}
