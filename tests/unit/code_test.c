/* The erasure codes, on real bytes and for every pattern of losses. */
#include "base/memory.h"
#include "base/random.h"
#include "extent/code.h"
#include "tests/unit/test.h"

/* No vector width divides it. */
enum { SIZE = 1001 };

struct stripe {
    struct code code;
    uint8_t pieces[PIECES_MAX][SIZE];
};

static void encode(struct stripe *stripe, struct code code)
{
    struct random random = {code.data};
    const uint8_t *data[PIECES_MAX];
    uint8_t *parities[PARITY_PIECES_MAX];
    stripe->code = code;
    for (unsigned piece = 0; piece < code.data; piece++) {
        data[piece] = stripe->pieces[piece];
        for (size_t i = 0; i < SIZE; i++)
            stripe->pieces[piece][i] = (uint8_t)random_next(&random);
    }
    for (unsigned parity = 0; parity < code.parity; parity++)
        parities[parity] = stripe->pieces[code.data + parity];
    struct recipe recipe;
    recipe_for_parities(&recipe, code);
    recipe_apply(&recipe, data, parities, SIZE);
}

/* Returns how many pieces it read, or 0 if it was refused. It never gives wrong bytes. */
static size_t rebuild(const struct stripe *stripe, unsigned piece, uint32_t lost)
{
    struct recipe recipe;
    const uint8_t *left[PIECES_MAX];
    uint8_t rebuilt[SIZE], *target = rebuilt;
    for (unsigned other = 0; other < PIECES_MAX; other++)
        left[other] = lost & 1U << other ? NULL : stripe->pieces[other];
    if (!recipe_for_piece(&recipe, stripe->code, piece, ~lost, 0))
        return 0;
    recipe_apply(&recipe, left, &target, SIZE);
    assert_memory_equal(rebuilt, stripe->pieces[piece], SIZE);
    return recipe.source_count;
}

struct score {
    unsigned patterns, decoded;
};

static struct score lose_every(struct code code, int count)
{
    static struct stripe stripe;
    struct score score = {0};
    encode(&stripe, code);
    for (uint32_t lost = 0; lost < 1U << code_pieces(code); lost++) {
        if (__builtin_popcount(lost) != count)
            continue;
        bool is_whole = true;
        for (uint32_t left = lost; left; left &= left - 1)
            is_whole &= rebuild(&stripe, (unsigned)__builtin_ctz(left), lost) > 0;
        score.patterns++;
        score.decoded += is_whole;
    }
    return score;
}

TEST(lrc_decodes_every_triple_loss_and_1568_quadruple_ones)
{
    struct score triples = lose_every(LRC_12_2_2, 3), quadruples = lose_every(LRC_12_2_2, 4);
    assert_int_equal(triples.patterns, 560);
    assert_int_equal(triples.decoded, 560);
    assert_int_equal(quadruples.patterns, 1820);
    assert_int_equal(quadruples.decoded, 1568);
    assert_int_equal(lose_every(LRC_12_2_2, 5).decoded, 0);
}

TEST(lrc_repairs_a_data_fragment_or_a_local_parity_from_six)
{
    static struct stripe stripe;
    encode(&stripe, LRC_12_2_2);
    for (unsigned piece = 0; piece < PIECES_MAX; piece++)
        assert_int_equal(rebuild(&stripe, piece, 1U << piece), piece < 14 ? 6 : 12);
}

TEST(the_other_codes_survive_just_as_many_losses_as_they_have_parities)
{
    static const struct code codes[] = {{1, 1}, {1, 2}, {1, 6}, {2, 2},  {3, 2},
                                        {4, 2}, {6, 2}, {5, 4}, {12, 4}, {10, 6}};
    for (const struct code *code = codes; code < codes + LENGTH(codes); code++) {
        struct score score = lose_every(*code, code->parity);
        assert_int_equal(score.decoded, score.patterns);
        assert_int_equal(lose_every(*code, code->parity + 1).decoded, 0);
    }
}

TEST(a_copy_comes_from_the_preferred_holder)
{
    struct recipe recipe;
    assert_true(recipe_for_piece(&recipe, code_of_copies(3), 0, 7, 4));
    assert_true(recipe.is_copy);
    assert_int_equal(recipe.sources[0], 2);
}

/* A node for each letter, which is its domain, or a dot for none. */
static void assert_code(uint32_t f, const char *domains, struct code expected)
{
    struct layout layout = {1, 1, POLICY_MASK, f, policy_copies(POLICY_MASK, f)};
    for (; *domains; domains++)
        layout_add_node(&layout, "", "", (char[]){(char)(*domains == '.' ? 0 : *domains), 0},
                        ROLE_STORAGE);
    struct code code = code_for(&layout);
    assert_memory_equal(&code, &expected, sizeof code);
    assert_true(code_is_valid(code) && code_tolerance(code) + 1 >= layout.copies);
    layout_free(&layout);
}

TEST(the_code_goes_by_fault_domains)
{
    assert_code(0, "....", code_of_copies(1));
    assert_code(1, "...", code_of_copies(3));
    assert_code(1, "aaaaaabbbbbbcccccc", code_of_copies(3));
    assert_code(1, "aaaaaa", code_of_copies(3));
    assert_code(1, "aabbccdd", (struct code){2, 2});
    assert_code(1, "......", (struct code){4, 2});
    assert_code(1, "aa..............", (struct code){6, 2});
    assert_code(1, "................", LRC_12_2_2);
    assert_code(2, ".....", code_of_copies(5));
    assert_code(2, "....................", (struct code){12, 4});
    assert_code(3, "....................", (struct code){10, 6});
}

RUN_TESTS(cmocka_unit_test(lrc_decodes_every_triple_loss_and_1568_quadruple_ones),
          cmocka_unit_test(lrc_repairs_a_data_fragment_or_a_local_parity_from_six),
          cmocka_unit_test(the_other_codes_survive_just_as_many_losses_as_they_have_parities),
          cmocka_unit_test(a_copy_comes_from_the_preferred_holder),
          cmocka_unit_test(the_code_goes_by_fault_domains))
