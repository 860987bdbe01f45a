/* One client that makes a library call for each JSON line of its input, and answers with a line.
 * Its argument is its timeout in milliseconds. driver.py is the other end. */
#include "base/check.h"
#include "cli/event_json.h"
#include "cli/json_text.h"
#include "runtime/system.h"

struct exchange {
    cutlog *log;
    json_t *request;
    struct parsed_json parsed;
    struct error error;
    byte_vector answer;
};

static json_t *member(const struct exchange *exchange, const char *key)
{
    return json_object_get(exchange->request, key);
}

static const char *text_of(const struct exchange *exchange, const char *key)
{
    return json_string_value(member(exchange, key));
}

static uint64_t number_of(const struct exchange *exchange, const char *key)
{
    return (uint64_t)json_integer_value(member(exchange, key));
}

static cutlog_event_query query_of(struct exchange *exchange, const char *key)
{
    cutlog_event_query query = {0};
    json_t *value = member(exchange, key);
    CHECK(!value || query_from_json(&exchange->parsed, value, &query, &exchange->error));
    return query;
}

static void take_events(struct exchange *exchange)
{
    json_t *events = member(exchange, "events");
    for (size_t i = 0; i < json_array_size(events); i++)
        CHECK(event_from_json(&exchange->parsed, json_array_get(events, i), &exchange->error));
}

static void answer_number(struct exchange *exchange, const char *key, uint64_t number)
{
    put_json_string(&exchange->answer, key);
    put_json_syntax(&exchange->answer, ":");
    put_json_number(&exchange->answer, number);
    put_json_syntax(&exchange->answer, ",");
}

static cutlog_status append_events(struct exchange *exchange)
{
    VECTOR(cutlog_expectation) expected = {0};
    const char *stream;
    json_t *version;
    json_object_foreach(member(exchange, "expect"), stream, version)
        vector_push(&expected, (cutlog_expectation){stream, json_integer_value(version)});
    take_events(exchange);
    cutlog_condition condition = {query_of(exchange, "fail_if"), number_of(exchange, "after")};
    cutlog_event_append append = {.store = text_of(exchange, "store"),
                                  .events = exchange->parsed.events.items,
                                  .count = exchange->parsed.events.count,
                                  .condition = member(exchange, "fail_if") ? &condition : NULL,
                                  .expectations = expected.items,
                                  .expectation_count = expected.count,
                                  .idempotency_key = text_of(exchange, "key")};
    uint64_t head = 0;
    cutlog_status status = cutlog_append_events(exchange->log, &append, &head);
    answer_number(exchange, "head", head);
    vector_free(&expected);
    return status;
}

static cutlog_status read_events(struct exchange *exchange)
{
    cutlog_event_read read = {.store = text_of(exchange, "store"),
                              .query = query_of(exchange, "query"),
                              .stream = text_of(exchange, "stream"),
                              .from = number_of(exchange, "start"),
                              .limit = number_of(exchange, "limit"),
                              .backwards = json_is_true(member(exchange, "backwards"))};
    cutlog_events *events;
    cutlog_status status = cutlog_read_events(exchange->log, &read, &events);
    if (status != CUTLOG_OK)
        return status;
    answer_number(exchange, "head", cutlog_head(events));
    put_json_syntax(&exchange->answer, "\"events\":[");
    cutlog_event event;
    for (size_t i = 0; (status = cutlog_next_event(events, &event, -1)) == CUTLOG_OK; i++) {
        put_json_syntax(&exchange->answer, i > 0 ? "," : "");
        put_event_json(&exchange->answer, &event);
    }
    put_json_syntax(&exchange->answer, "],");
    cutlog_close_events(events);
    return status == CUTLOG_END ? CUTLOG_OK : status;
}

/* They come as events, whose types are the topics. */
static cutlog_status append_records(struct exchange *exchange)
{
    VECTOR(cutlog_record) records = {0};
    take_events(exchange);
    vector_each (event, &exchange->parsed.events)
        vector_push(&records, (cutlog_record){event->type, event->data, event->size, event->tags,
                                              event->tag_count});
    uint64_t position = 0;
    cutlog_status status =
        cutlog_append(exchange->log, CUTLOG_ANY_SHARD, records.items, records.count, &position);
    answer_number(exchange, "position", position);
    vector_free(&records);
    return status;
}

static cutlog_status find_by_tag(struct exchange *exchange)
{
    bool backwards = json_is_true(member(exchange, "backwards"));
    uint64_t position = member(exchange, "start") ? number_of(exchange, "start") : CUTLOG_LAST;
    cutlog_record *record;
    cutlog_status status = (backwards ? cutlog_previous_by_tag : cutlog_next_by_tag)(
        exchange->log, text_of(exchange, "topic"), text_of(exchange, "tag"), position, &record);
    if (status == CUTLOG_OK)
        answer_number(exchange, "position", record->position);
    free(record);
    return status;
}

static cutlog_status call(struct exchange *exchange)
{
    const char *name = text_of(exchange, "call");
    if (strcmp(name, "append") == 0)
        return append_events(exchange);
    if (strcmp(name, "read") == 0)
        return read_events(exchange);
    if (strcmp(name, "records") == 0)
        return append_records(exchange);
    CHECK(strcmp(name, "find") == 0);
    return find_by_tag(exchange);
}

static void serve(cutlog *log, const char *line)
{
    struct exchange exchange = {log, json_loads(line, JSON_ALLOW_NUL, NULL)};
    CHECK(exchange.request);
    answer_number(&exchange, "began", system_now());
    cutlog_status status = call(&exchange);
    answer_number(&exchange, "ended", system_now());
    answer_number(&exchange, "status", status);
    put_json_syntax(&exchange.answer, "\"error\":");
    put_json_string(&exchange.answer, status == CUTLOG_OK ? "" : cutlog_error());
    putchar('{');
    fwrite(exchange.answer.items, 1, exchange.answer.count, stdout);
    puts("}");
    fflush(stdout);
    vector_free(&exchange.answer);
    parsed_json_free(&exchange.parsed);
    json_decref(exchange.request);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    cutlog_options options = {.timeout_ms = (uint32_t)strtoul(argv[1], NULL, 10)};
    cutlog *log;
    /* An impatient one may need several tries on a busy machine. */
    while (cutlog_open(NULL, &options, &log) != CUTLOG_OK)
        continue;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;)
        serve(log, line);
    free(line);
    cutlog_close(log);
    return 0;
}
