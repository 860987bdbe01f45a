#include "base/checksum.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <limits.h>
#include <string.h>

#include "base/check.h"

/* ISA-L 2.30 leaves the wide registers dirty, which on some Xeons costs the code that follows ten
 * times as much as a short checksum. */
static void clean_registers(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroupper");
#endif
}

uint32_t checksum(uint32_t previous, const void *data, size_t size)
{
    CHECK(size <= INT_MAX);
    uint32_t sum = size ? ~crc32_iscsi((unsigned char *)data, (int)size, ~previous) : previous;
    clean_registers();
    return sum;
}

uint64_t fingerprint(const char *text)
{
    uint64_t hash = crc64_ecma_refl(0, (const unsigned char *)text, strlen(text));
    clean_registers();
    return hash;
}
