/* The corners of cutlog_consume that the example does not reach. test_consume.py runs it. */
#include <stdlib.h>

#include "tests/e2e/library.h"

struct program {
    cutlog *log;
    const char *consumer;
    char seen[32]; /* Each record's one letter, and "_" for a gap. */
    char poison;
    bool cannot_save;
    uint64_t saved;
    uint64_t seek_to; /* After the record "b", once. */
    size_t stop_after;
};

static void note(struct program *program, char letter)
{
    size_t length = strlen(program->seen);
    assert_true(length + 1 < sizeof program->seen);
    program->seen[length] = letter;
}

static bool apply(void *context, const cutlog_record *record)
{
    struct program *program = context;
    char letter = *(const char *)record->data;
    note(program, letter);
    if (letter == 'b' && program->seek_to) {
        assert_ok(cutlog_seek_consumer(program->log, program->consumer, program->seek_to));
        program->seek_to = 0;
    }
    return letter != program->poison;
}

static bool note_gap(void *context, cutlog_range positions)
{
    note(context, '_');
    return positions.end == positions.first + 1;
}

static bool restore(void *context, uint64_t *position)
{
    *position = ((struct program *)context)->saved;
    return true;
}

static bool checkpoint(void *context, uint64_t position)
{
    struct program *program = context;
    if (!program->cannot_save)
        program->saved = position;
    return !program->cannot_save;
}

static bool should_stop(void *context)
{
    const struct program *program = context;
    return program->stop_after && strlen(program->seen) >= program->stop_after;
}

/* Appends the records a, b and c to the consumer's topic, and returns the first's position. */
static uint64_t start(struct program *program, const char *consumer)
{
    *program = (struct program){connect_with(NULL), consumer};
    cutlog_record records[] = {text(consumer, "a"), text(consumer, "b"), text(consumer, "c")};
    uint64_t first;
    assert_ok(cutlog_append(program->log, 0, records, 3, &first));
    return first;
}

static cutlog_status consume(struct program *program, cutlog_query query, cutlog_handlers handlers)
{
    memset(program->seen, 0, sizeof program->seen);
    query.consumer = program->consumer;
    handlers.context = program;
    handlers.apply = apply;
    handlers.should_stop = should_stop;
    handlers.checkpoint_ms = UINT32_MAX;
    return cutlog_consume(program->log, &query, &handlers);
}

static cutlog_status consume_topic(struct program *program, cutlog_handlers handlers)
{
    return consume(program, (cutlog_query){.topic = program->consumer}, handlers);
}

static uint64_t committed(const struct program *program)
{
    cutlog_bookmark *bookmarks;
    size_t count;
    uint64_t position = 0;
    assert_ok(cutlog_bookmarks(program->log, &bookmarks, &count));
    for (size_t i = 0; i < count; i++)
        if (strcmp(bookmarks[i].name, program->consumer) == 0)
            position = bookmarks[i].position;
    free(bookmarks);
    return position;
}

static const cutlog_handlers stateless = {0};
static const cutlog_handlers stateful = {.restore = restore, .checkpoint = checkpoint};

TEST(a_program_with_no_checkpoint_gets_each_record_at_least_once)
{
    struct program program;
    start(&program, "plain");
    program.stop_after = 1;
    assert_ok(consume_topic(&program, stateless));
    assert_string_equal(program.seen, "a");

    program.stop_after = 0;
    program.poison = 'c';
    assert_int_equal(consume_topic(&program, stateless), CUTLOG_ABORTED);
    assert_contains(cutlog_error(), "could not apply the record at position");
    program.poison = 0;
    assert_ok(consume_topic(&program, stateless));
    assert_string_equal(program.seen, "bc");
    cutlog_close(program.log);
}

TEST(a_seek_moves_a_program_with_no_checkpoint)
{
    struct program program;
    uint64_t first = start(&program, "moved");
    program.seek_to = first;
    assert_ok(consume_topic(&program, stateless));
    assert_string_equal(program.seen, "abcabc");
    cutlog_close(program.log);
}

TEST(a_checkpoint_that_fails_is_not_committed)
{
    struct program program;
    uint64_t first = start(&program, "unsaved");
    program.saved = first;
    program.cannot_save = true;
    assert_int_equal(consume_topic(&program, stateful), CUTLOG_ABORTED);
    assert_string_equal(program.seen, "abc");
    assert_int_equal(committed(&program), first);
    cutlog_close(program.log);
}

TEST(a_checkpoint_that_is_behind_takes_the_commit_back_before_any_record)
{
    struct program program;
    uint64_t first = start(&program, "behind");
    assert_ok(consume_topic(&program, stateful));
    assert_int_equal(committed(&program), first + 3);
    program.saved = first + 1;
    program.poison = 'b';
    assert_int_equal(consume_topic(&program, stateful), CUTLOG_ABORTED);
    assert_string_equal(program.seen, "b");
    assert_int_equal(committed(&program), first + 1);
    cutlog_close(program.log);
}

TEST(a_checkpoint_that_is_ahead_needs_nothing_before_it)
{
    struct program program;
    uint64_t first = start(&program, "ahead");
    program.stop_after = 1;
    assert_ok(consume_topic(&program, stateful));
    assert_ok(cutlog_trim(program.log, "ahead", first + 2));
    program.saved = first + 2;
    assert_ok(consume_topic(&program, stateful));
    assert_string_equal(program.seen, "c");

    program.saved = first + 4;
    assert_int_equal(consume_topic(&program, stateful), CUTLOG_NOT_FOUND);
    assert_contains(cutlog_error(), "cannot resume from its checkpoint");
    cutlog_close(program.log);
}

TEST(a_gap_is_passed_only_by_a_program_that_asks_to_hear_of_it)
{
    struct program program;
    cutlog_query all = {.from = start(&program, "gappy")};
    uint64_t gone = append(program.log, 0, text("gone", "x"));
    append(program.log, 0, text("gappy", "d"));
    assert_ok(cutlog_trim(program.log, "gone", gone + 1));
    assert_int_equal(consume(&program, all, stateless), CUTLOG_TRIMMED);
    assert_ok(consume(&program, all, (cutlog_handlers){.gap = note_gap}));
    assert_string_equal(program.seen, "abc_d");
    cutlog_close(program.log);
}

TEST(what_cannot_work_is_refused)
{
    struct program program;
    start(&program, "wrong");
    assert_int_equal(cutlog_consume(program.log, NULL, NULL), CUTLOG_INVALID);
    assert_int_equal(cutlog_consume(program.log, &(cutlog_query){.consumer = "c"}, &stateless),
                     CUTLOG_INVALID);
    assert_int_equal(consume_topic(&program, (cutlog_handlers){.restore = restore}),
                     CUTLOG_INVALID);
    cutlog_subscription *plain = subscribe(program.log, (cutlog_query){0});
    assert_int_equal(cutlog_skip_to(plain, 2), CUTLOG_INVALID);
    cutlog_unsubscribe(plain);
    cutlog_close(program.log);
}

RUN_TESTS(cmocka_unit_test(a_program_with_no_checkpoint_gets_each_record_at_least_once),
          cmocka_unit_test(a_seek_moves_a_program_with_no_checkpoint),
          cmocka_unit_test(a_checkpoint_that_fails_is_not_committed),
          cmocka_unit_test(a_checkpoint_that_is_behind_takes_the_commit_back_before_any_record),
          cmocka_unit_test(a_checkpoint_that_is_ahead_needs_nothing_before_it),
          cmocka_unit_test(a_gap_is_passed_only_by_a_program_that_asks_to_hear_of_it),
          cmocka_unit_test(what_cannot_work_is_refused))
