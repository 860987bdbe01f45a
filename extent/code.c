#include "extent/code.h"

#include <isa-l/erasure_code.h>
#include <limits.h>

#include "base/check.h"

/* With these, LRC(12,2,2) decodes every pattern of losses that any code of its shape could. */
static const uint8_t global_rows[2][DATA_PIECES_MAX] = {
    {0x10, 0x20, 0x30, 0x40, 0x50, 0x60, 0x01, 0x02, 0x03, 0x04, 0x05, 0x06},
    {0x1d, 0x74, 0x69, 0xcd, 0xd0, 0xb9, 0x01, 0x04, 0x05, 0x10, 0x11, 0x14},
};

/* Each piece's row says how much of each data fragment is in it. */
struct generator {
    uint8_t cells[PIECES_MAX * DATA_PIECES_MAX];
};

/* -1 for a parity of all the data. */
static int group_of(struct code code, unsigned piece)
{
    if (piece >= (unsigned)code.data + code.groups || code.groups == 0)
        return -1;
    return (int)(piece < code.data ? piece / (code.data / code.groups) : piece - code.data);
}

static struct generator generator_of(struct code code)
{
    struct generator generator;
    CHECK(code_is_valid(code));
    gf_gen_cauchy1_matrix(generator.cells, (int)code_pieces(code), code.data);
    if (code.data == 1)
        memset(generator.cells, 1, code_pieces(code));
    for (unsigned piece = code.data; code.groups && piece < code_pieces(code); piece++) {
        int group = group_of(code, piece);
        for (unsigned column = 0; column < code.data; column++)
            generator.cells[piece * code.data + column] =
                group < 0 ? global_rows[piece - code.data - code.groups][column]
                          : group == group_of(code, column);
    }
    return generator;
}

void recipe_for_parities(struct recipe *recipe, struct code code)
{
    struct generator generator = generator_of(code);
    *recipe = (struct recipe){
        .source_count = code.data, .target_count = code.parity, .is_copy = code.data == 1};
    for (uint8_t piece = 0; piece < code.data; piece++)
        recipe->sources[piece] = piece;
    ec_init_tables(code.data, code.parity, generator.cells + code.data * code.data, recipe->tables);
}

/* A sum of pieces, with the data fragments that it comes to. */
struct combination {
    uint8_t data[DATA_PIECES_MAX], pieces[PIECES_MAX];
};

static struct combination row_of(const struct generator *generator, struct code code,
                                 unsigned piece)
{
    struct combination row = {0};
    memcpy(row.data, generator->cells + piece * code.data, code.data);
    return row;
}

/* The first data fragment that is in it, or DATA_PIECES_MAX. */
static size_t pivot_of(const struct combination *row)
{
    size_t column = 0;
    while (column < DATA_PIECES_MAX && row->data[column] == 0)
        column++;
    return column;
}

/* Adds as much of `by` as cancels that one's pivot. */
static void eliminate(struct combination *row, const struct combination *by)
{
    size_t pivot = pivot_of(by);
    uint8_t factor = gf_mul(row->data[pivot], gf_inv(by->data[pivot]));
    for (size_t i = 0; i < DATA_PIECES_MAX; i++)
        row->data[i] ^= gf_mul(factor, by->data[i]);
    for (size_t i = 0; i < PIECES_MAX; i++)
        row->pieces[i] ^= gf_mul(factor, by->pieces[i]);
}

/* The piece itself, then its group, and then the preferred. */
static size_t rank_sources(struct code code, unsigned wanted, uint32_t available,
                           uint32_t preferred, uint8_t order[PIECES_MAX])
{
    uint32_t group = code.data > 1 ? 1U << wanted : 0;
    uint32_t tiers[] = {group, 0, preferred, UINT32_MAX};
    for (unsigned piece = 0; group_of(code, wanted) >= 0 && piece < code_pieces(code); piece++)
        tiers[1] |= (uint32_t)(group_of(code, piece) == group_of(code, wanted)) << piece;

    size_t count = 0;
    for (size_t tier = 0; tier < LENGTH(tiers); available &= ~tiers[tier++])
        for (unsigned piece = 0; piece < code_pieces(code); piece++)
            if (available & tiers[tier] & 1U << piece)
                order[count++] = (uint8_t)piece;
    return count;
}

static void write_down(struct recipe *recipe, const struct combination *sum)
{
    uint8_t factors[PIECES_MAX];
    *recipe = (struct recipe){.target_count = 1};
    for (unsigned piece = 0; piece < PIECES_MAX; piece++) {
        factors[recipe->source_count] = sum->pieces[piece];
        if (sum->pieces[piece])
            recipe->sources[recipe->source_count++] = (uint8_t)piece;
    }
    recipe->is_copy = recipe->source_count == 1 && factors[0] == 1;
    ec_init_tables((int)recipe->source_count, 1, factors, recipe->tables);
}

/* Gaussian elimination, a source at a time, until nothing is left of the wanted row. */
bool recipe_for_piece(struct recipe *recipe, struct code code, unsigned piece, uint32_t available,
                      uint32_t preferred)
{
    struct generator generator = generator_of(code);
    struct combination basis[DATA_PIECES_MAX], rest = row_of(&generator, code, piece);
    uint8_t order[PIECES_MAX];
    size_t count = rank_sources(code, piece, available, preferred, order), rank = 0;
    for (size_t i = 0; i < count; i++) {
        struct combination row = row_of(&generator, code, order[i]);
        row.pieces[order[i]] = 1;
        for (size_t known = 0; known < rank; known++)
            eliminate(&row, &basis[known]);
        if (pivot_of(&row) == DATA_PIECES_MAX)
            continue;
        basis[rank++] = row;
        eliminate(&rest, &row);
        if (pivot_of(&rest) == DATA_PIECES_MAX) {
            write_down(recipe, &rest);
            return true;
        }
    }
    return false;
}

void recipe_apply(const struct recipe *recipe, const uint8_t *const *pieces,
                  uint8_t *const *targets, size_t size)
{
    uint8_t *sources[DATA_PIECES_MAX];
    CHECK(size <= INT_MAX);
    for (size_t i = 0; i < recipe->source_count; i++)
        sources[i] = (uint8_t *)pieces[recipe->sources[i]];
    if (recipe->target_count > 0)
        ec_encode_data((int)size, (int)recipe->source_count, (int)recipe->target_count,
                       (uint8_t *)recipe->tables, sources, (uint8_t **)targets);
}
