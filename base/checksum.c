#include "base/checksum.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <limits.h>
#include <string.h>

#include "base/check.h"

uint32_t checksum(uint32_t previous, const void *data, size_t size)
{
    CHECK(size <= INT_MAX);
    return size ? ~crc32_iscsi((unsigned char *)data, (int)size, ~previous) : previous;
}

uint64_t fingerprint(const char *text)
{
    return crc64_ecma_refl(0, (const unsigned char *)text, strlen(text));
}
