/* Writes a target's seeds into the directory that FUZZ_SEEDS names, before libFuzzer reads it. */
#include <stdio.h>

#include "base/check.h"
#include "base/memory.h"
#include "tests/fuzz/fuzz.h"

#define SEEDS_VARIABLE "FUZZ_SEEDS"

void fuzz_add_seed(const byte_vector *input)
{
    static unsigned count;
    char *path = format_string("%s/seed-%u", getenv(SEEDS_VARIABLE), count++);
    FILE *file = fopen(path, "wb");
    CHECK(file);
    CHECK(fwrite(input->items, 1, input->count, file) == input->count);
    CHECK(fclose(file) == 0);
    free(path);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    if (getenv(SEEDS_VARIABLE))
        fuzz_make_seeds();
    return 0;
}
