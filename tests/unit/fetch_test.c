/* What a replica makes of its peers' answers. */
#include "storage_server/server.h"
#include "tests/unit/test.h"

TEST(an_answer_from_before_a_restart_is_not_taken_for_a_trim)
{
    struct storage_server server = {.has_catalogue = true, .trims.highest = 50};
    struct replica replica = {.server = &server, .mark = {10, 20}};
    struct run end = {.offset = 90, .position = 100};
    assert_true(on_fetched(&replica, &(struct msg_fetched){.from = 100, .runs = {&end, 1}},
                           (struct slice){0}));
    assert_int_equal(replica.mark.offset, 10);
}

TEST(a_batch_that_is_here_already_is_not_verified_again)
{
    struct layout layout = {.copies = 3};
    struct network network = {.layout = &layout};
    struct storage_server server = {.network = &network, .has_catalogue = true};
    struct replica replica = {.server = &server, .mark = {10, 20}};
    struct run applied = {.offset = 9, .position = 19, .count = 1};
    struct batch_header not_a_batch = {.size = sizeof not_a_batch};
    assert_true(on_fetched(&replica, &(struct msg_fetched){.from = 19, .runs = {&applied, 1}},
                           slice_borrow(&not_a_batch, sizeof not_a_batch)));
    assert_int_equal(replica.mark.offset, 10);
}

TEST(a_damaged_batch_that_a_peer_has_released_is_excused_once_we_know_the_trim)
{
    struct network network = {0};
    struct storage_server server = {.network = &network, .version = 4};
    struct replica replica = {.server = &server}, *only = &replica;
    server.replicas.items = &only;
    server.replicas.count = 1;
    mend_note_wound(&replica, 7);
    server.mender.step = MEND_ASKING;
    server.mender.entry.run.position = 7;
    struct msg_fetched nothing = {.version = 5, .from = 7, .mends = true};

    on_mend_offer(&replica, &nothing, (struct slice){0});
    assert_false(mend_is_excused(&server, 7));
    server.version = 5;
    on_mend_offer(&replica, &nothing, (struct slice){0});
    assert_true(mend_is_excused(&server, 7));
    assert_int_equal(replica.wounds, 0);
    vector_free(&server.mender.wounds);
    vector_free(&server.mender.excused);
}

RUN_TESTS(
    cmocka_unit_test(a_batch_that_is_here_already_is_not_verified_again),
    cmocka_unit_test(an_answer_from_before_a_restart_is_not_taken_for_a_trim),
    cmocka_unit_test(a_damaged_batch_that_a_peer_has_released_is_excused_once_we_know_the_trim))
