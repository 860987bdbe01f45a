/* Times the coding of extents beside bare ISA-L. Prints "name<TAB>value" lines. */
#include <isa-l/erasure_code.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "extent/code.h"
#include "runtime/system.h"

#define CELL_BYTES MIB
#define BYTES_A_RECIPE (256 * MIB)

enum { TURNS = 20, TABLE_BYTES = 32 };

static uint8_t *cells[PIECES_MAX];

static size_t stripes_a_turn(struct code code)
{
    return BYTES_A_RECIPE / CELL_BYTES / code.data;
}

static uint64_t time_ours(struct code code)
{
    uint64_t start = system_now();
    struct recipe recipe;
    recipe_for_parities(&recipe, code);
    for (size_t i = 0; i < stripes_a_turn(code); i++)
        recipe_apply(&recipe, (const uint8_t *const *)cells, cells + code.data, CELL_BYTES);
    return system_now() - start;
}

/* Making the tables is not counted. */
static uint64_t time_bare(struct code code)
{
    uint8_t matrix[PIECES_MAX * DATA_PIECES_MAX];
    uint8_t tables[TABLE_BYTES * DATA_PIECES_MAX * PARITY_PIECES_MAX];
    gf_gen_cauchy1_matrix(matrix, (int)code_pieces(code), code.data);
    ec_init_tables(code.data, code.parity, matrix + (size_t)code.data * code.data, tables);
    uint64_t start = system_now();
    for (size_t i = 0; i < stripes_a_turn(code); i++)
        ec_encode_data(CELL_BYTES, code.data, code.parity, tables, cells, cells + code.data);
    return system_now() - start;
}

static void compare(const char *name, struct code code)
{
    uint64_t ours = 0, bare = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        ours += time_ours(code);
        bare += time_bare(code);
    }
    double megabytes = (double)(TURNS * stripes_a_turn(code) * code.data * CELL_BYTES) / 1e6;
    printf("%s/ours\t%f\n", name, megabytes * SECOND / (double)ours);
    printf("%s/bare\t%f\n", name, megabytes * SECOND / (double)bare);
}

int main(void)
{
    struct random random = {system_random()};
    for (size_t i = 0; i < LENGTH(cells); i++) {
        uint64_t *words = allocate_aligned(PAGE_BYTES, CELL_BYTES);
        for (size_t word = 0; word < CELL_BYTES / sizeof *words; word++)
            words[word] = random_next(&random);
        cells[i] = (uint8_t *)words;
    }
    compare("RS(4,2)", (struct code){.data = 4, .parity = 2});
    compare("LRC(12,2,2)", LRC_12_2_2);
    for (size_t i = 0; i < LENGTH(cells); i++)
        free(cells[i]);
    return 0;
}
