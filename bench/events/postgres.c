/* The workload on the PostgreSQL server that $PGHOST and the like name, from one thread with a
 * connection for each caller. stores.py makes the table, and docs/bench-events.md explains the
 * ways.
 */
#include <endian.h>
#include <libpq-fe.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/vector.h"
#include "bench/events/workload.h"

#define INSERT "INSERT INTO events (position, stream, version, type, data) "
#define VALUES "$1::text, $2::int4, $3::text, $4::bytea"
#define IN_ORDER "SELECT position, data, stream, version, type FROM events "
#define UNIQUE_VIOLATION "23505"

enum { BINARY = 1, COPY_CHUNK = 1 << 16, COPY_HEADER = 19, COPY_END = 0xffff, READY_MAX = 256 };
enum { ORDER_COLUMN, DATA_COLUMN, COLUMNS = 5 }; /* The first two, in every read. */

static const struct way {
    const char *name, *statement;
} ways[] = {
    /* The lock is held from before the position is drawn until the commit is visible. */
    {"locked", INSERT "SELECT nextval('positions'), " VALUES
                      " FROM pg_advisory_xact_lock(1) RETURNING position"},
    /* The low bits are left for the events of one transaction. */
    {"horizon",
     INSERT "VALUES (pg_current_xact_id()::text::int8 << 20, " VALUES ") RETURNING position"},
    {"unordered", INSERT "VALUES (nextval('positions'), " VALUES ") RETURNING position"},
    {"select", "SELECT position, data, version, type FROM events WHERE stream = $1 "
               "ORDER BY version"},
    {"pages", IN_ORDER "WHERE position > $1 ORDER BY position LIMIT 10000"},
    {"copy", NULL},
};

static const struct way *chosen;

static PGresult *checked(PGconn *connection, PGresult *result, ExecStatusType expected)
{
    if (PQresultStatus(result) != expected)
        give_up("%s: %s", PQresStatus(PQresultStatus(result)), PQerrorMessage(connection));
    return result;
}

static void check_call(PGconn *connection, bool ok)
{
    if (!ok)
        give_up("%s", PQerrorMessage(connection));
}

/* Waits for the only result of the last command. */
static PGresult *take_result(PGconn *connection, ExecStatusType expected)
{
    PGresult *result = checked(connection, PQgetResult(connection), expected);
    check_call(connection, !PQgetResult(connection));
    return result;
}

void store_connect(const char *way, struct caller *callers, size_t count)
{
    for (size_t i = 0; i < LENGTH(ways); i++)
        if (strcmp(ways[i].name, way) == 0)
            chosen = &ways[i];
    if (!chosen)
        give_up("there is no way called \"%s\"", way);
    for (size_t i = 0; i < count; i++) {
        PGconn *connection = callers[i].connection = PQconnectdb("");
        check_call(connection, PQstatus(connection) == CONNECTION_OK);
        if (chosen->statement)
            PQclear(checked(connection, PQprepare(connection, "call", chosen->statement, 0, NULL),
                            PGRES_COMMAND_OK));
    }
}

void store_disconnect(struct caller *callers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        PQfinish(callers[i].connection);
}

static uint64_t big_endian(const char *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy((char *)&value + sizeof value - size, bytes, size);
    return be64toh(value);
}

static byte_vector copied;
static bool is_copying;

static void copy_number(uint64_t value, size_t size)
{
    value = htobe64(value);
    append_bytes(&copied, (char *)&value + sizeof value - size, size);
}

static void copy_field(const void *data, size_t size)
{
    copy_number(size, 4);
    append_bytes(&copied, data, size);
}

static void send_copied(PGconn *connection)
{
    check_call(connection, PQputCopyData(connection, (char *)copied.items, (int)copied.count) == 1);
    vector_clear(&copied);
}

void store_fill(const struct caller *caller, uint64_t number)
{
    PGconn *connection = caller->connection;
    if (!is_copying) {
        const char *copy = "COPY events (position, version, stream, type, data) FROM STDIN BINARY";
        PQclear(checked(connection, PQexec(connection, copy), PGRES_COPY_IN));
        append_bytes(&copied, (char[COPY_HEADER]){"PGCOPY\n\377\r\n"}, COPY_HEADER);
        is_copying = true;
    }
    const struct sample *sample = &caller->sample;
    copy_number(COLUMNS, 2);
    copy_field(&(uint64_t){htobe64(number)}, 8);
    copy_field(&(uint32_t){htobe32((uint32_t)caller->known->version + 1)}, 4);
    copy_field(sample->stream, strlen(sample->stream));
    copy_field(sample->type, strlen(sample->type));
    copy_field(sample->data, sample->size);
    if (copied.count >= COPY_CHUNK)
        send_copied(connection);
}

void store_end_fill(const struct caller *caller, uint64_t head)
{
    (void)head;
    copy_number(COPY_END, 2);
    send_copied(caller->connection);
    check_call(caller->connection, PQputCopyEnd(caller->connection, NULL) == 1);
    PQclear(take_result(caller->connection, PGRES_COMMAND_OK));
}

static void send_call(PGconn *connection, int count, const char *const *values, const int *sizes)
{
    static const int formats[] = {BINARY, BINARY, BINARY, BINARY};
    check_call(connection,
               PQsendQueryPrepared(connection, "call", count, values, sizes, formats, BINARY));
}

static void send_event(const struct caller *caller)
{
    const struct sample *sample = &caller->sample;
    uint32_t version = htobe32((uint32_t)caller->known->version + 1);
    const char *values[] = {sample->stream, (char *)&version, sample->type, sample->data};
    int sizes[] = {(int)strlen(sample->stream), sizeof version, (int)strlen(sample->type),
                   (int)sample->size};
    send_call(caller->connection, LENGTH(values), values, sizes);
}

bool store_refuses(struct caller *caller)
{
    send_event(caller);
    PGresult *result = PQgetResult(caller->connection);
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    bool is_refused = state && strcmp(state, UNIQUE_VIOLATION) == 0;
    PQclear(result);
    return is_refused;
}

static uint64_t position_in(const PGresult *result, int row)
{
    return big_endian(PQgetvalue(result, row, ORDER_COLUMN), 8);
}

static void count_rows(const PGresult *result, struct tally *tally)
{
    for (int row = 0, rows = PQntuples(result); row < rows; row++)
        count_event(tally, position_in(result, row), PQgetvalue(result, row, DATA_COLUMN),
                    (size_t)PQgetlength(result, row, DATA_COLUMN));
}

static bool send_append(struct caller *caller)
{
    if (!begin_append(caller))
        return false;
    send_event(caller);
    return true;
}

static void on_appended(struct caller *caller, const PGresult *result)
{
    expect_count("rows inserted", (uint64_t)PQntuples(result), 1);
    end_append(caller, position_in(result, 0));
}

static bool send_load(struct caller *caller)
{
    if (!begin_load(caller))
        return false;
    const char *stream = caller->sample.stream;
    send_call(caller->connection, 1, &stream, &(int){(int)strlen(stream)});
    return true;
}

static void on_loaded(struct caller *caller, const PGresult *result)
{
    struct tally tally = {0};
    count_rows(result, &tally);
    end_load(caller, &tally);
}

/* The server sends a result and its readiness together, so taking both does not block. */
static void run(bool (*send)(struct caller *), void (*on_result)(struct caller *, const PGresult *),
                struct caller *callers, size_t count)
{
    int poller = epoll_create1(EPOLL_CLOEXEC);
    size_t busy = 0;
    for (size_t i = 0; i < count; i++) {
        struct epoll_event interest = {EPOLLIN, {.ptr = &callers[i]}};
        if (epoll_ctl(poller, EPOLL_CTL_ADD, PQsocket(callers[i].connection), &interest) != 0)
            give_up("epoll: %m");
        busy += send(&callers[i]);
    }
    while (busy > 0) {
        struct epoll_event ready[READY_MAX];
        for (int i = 0, found = epoll_wait(poller, ready, READY_MAX, -1); i < found; i++) {
            struct caller *caller = ready[i].data.ptr;
            check_call(caller->connection, PQconsumeInput(caller->connection));
            if (PQisBusy(caller->connection))
                continue;
            PGresult *result = take_result(caller->connection, PGRES_TUPLES_OK);
            on_result(caller, result);
            PQclear(result);
            busy -= !send(caller);
        }
    }
    close(poller);
}

void store_append(struct caller *callers, size_t count)
{
    run(send_append, on_appended, callers, count);
}

void store_load(struct caller *callers, size_t count)
{
    run(send_load, on_loaded, callers, count);
}

static void ask_for_page(PGconn *connection, uint64_t after)
{
    const char *value = (char *)&(uint64_t){htobe64(after)};
    send_call(connection, 1, &value, &(int){sizeof after});
}

/* The server works on the next page while this one is counted. */
static void replay_pages(PGconn *connection, struct tally *tally)
{
    ask_for_page(connection, 0);
    for (int rows = 1; rows > 0;) {
        PGresult *page = take_result(connection, PGRES_TUPLES_OK);
        rows = PQntuples(page);
        if (rows > 0)
            ask_for_page(connection, position_in(page, rows - 1));
        count_rows(page, tally);
        PQclear(page);
    }
}

/* A row is its count of fields, and then each field's size and bytes. */
static void count_copied(const char *row, struct tally *tally)
{
    if (big_endian(row, 2) == COPY_END)
        return;
    const char *position = row + 2 + 4, *data = position + 8 + 4;
    count_event(tally, big_endian(position, 8), data, big_endian(data - 4, 4));
}

static void replay_copy(PGconn *connection, struct tally *tally)
{
    const char *copy = "COPY (" IN_ORDER "ORDER BY position) TO STDOUT BINARY";
    PQclear(checked(connection, PQexec(connection, copy), PGRES_COPY_OUT));
    char *row;
    for (size_t skipped = COPY_HEADER; PQgetCopyData(connection, &row, false) > 0; skipped = 0) {
        count_copied(row + skipped, tally);
        PQfreemem(row);
    }
    PQclear(take_result(connection, PGRES_COMMAND_OK));
}

void store_replay(struct caller *caller, struct tally *tally)
{
    (chosen->statement ? replay_pages : replay_copy)(caller->connection, tally);
}
