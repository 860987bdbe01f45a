/* The checksum of an extent or a piece. It is a sum over pages, so it can be taken in any order,
 * and from the checksums that the pages have anyway. */
#pragma once

#include "base/checksum.h"
#include "base/random.h"
#include "wire/extents.h"

static inline uint32_t page_checksum(const uint8_t *page)
{
    return checksum(0, page, PAGE_BYTES);
}

/* One page's part. */
static inline uint32_t digest_of_page(uint64_t number, uint32_t sum)
{
    return (uint32_t)random_next(&(struct random){number << 32 | sum});
}

/* That of the whole pages at this offset. */
static inline uint32_t digest_of(const uint8_t *pages, size_t size, uint64_t offset)
{
    uint32_t digest = 0;
    for (size_t at = 0; at < size; at += PAGE_BYTES)
        digest += digest_of_page((offset + at) / PAGE_BYTES, page_checksum(pages + at));
    return digest;
}
