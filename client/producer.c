#include "client/producer.h"

#include "base/check.h"
#include "client/routing.h"
#include "wire/names.h"

/* A batch costs the servers much the same whatever its size, so a small one waits for company while
 * another is in flight: this long at most, and not at all if a thread waits for it and few do. */
#define LINGER MILLISECOND
enum { EAGER_BATCHES = 4 };

/* A server this slow to answer may be cut off from the rest. Another is asked. */
#define PATIENCE (3 * SECOND)
#define BATCH_WEIGHT KIB

void producer_init(struct producer *producer, struct network *network, uint64_t timeout,
                   size_t batch_bytes)
{
    *producer = (struct producer){.network = network,
                                  .id = random_next(&network->random),
                                  .timeout = timeout,
                                  .batch_bytes = batch_bytes,

                                  .progress_at = NEVER};
}

static struct record to_record(const cutlog_record *record)
{
    return (struct record){record->topic, record->data, record->size, record->tags,
                           record->tag_count};
}

/* Checks an append, and gives the most that it can add to a batch. */
static bool measure(const struct producer *producer, const cutlog_record *records, size_t count,
                    size_t *size, struct error *error)
{
    if (count == 0)
        return FAIL(error, ERROR_INVALID, "an append needs at least one record");
    size_t data_bytes = 0;
    const char *previous = NULL, *known_good = batch_last_topic(&producer->builder);
    *size = sizeof(struct batch_header);
    for (size_t i = 0; i < count; i++) {
        struct record record = to_record(&records[i]);
        bool is_known = record.topic && same_topic(record.topic, known_good);
        if ((!is_known && !topic_is_writable(record.topic, error)) ||
            !record_is_within_limits(&record, error))
            return false;
        data_bytes += record.size;
        *size += batch_record_size(&record, previous);
        previous = known_good = record.topic;
    }
    if (data_bytes > APPEND_BYTES_MAX)
        return FAIL(error, ERROR_INVALID, "an append of %zu bytes is over the limit of %zu MiB",
                    data_bytes, APPEND_BYTES_MAX / MIB);
    if (*size > BATCH_BYTES_MAX)
        return FAIL(
            error, ERROR_INVALID,
            "an append of %zu bytes, counting its topics and tags, is over the limit of %zu MiB",
            *size, BATCH_BYTES_MAX / MIB);
    return true;
}

static void close_batch(struct producer *producer)
{
    struct outgoing *batch = &producer->open;
    if (producer->builder.records == 0)
        return;
    batch->sequence = ++producer->last_sequence;
    batch->bytes = batch_finish(&producer->builder, producer->id, batch->sequence);
    batch->weight += BATCH_WEIGHT;
    producer->weight += BATCH_WEIGHT;
    vector_push(&producer->queue, *batch);
    *batch = (struct outgoing){0};
    producer->has_new_batch = true;
    producer->closed_at = producer->network->clock.now;
}

static void add_completion(struct outgoing *batch, struct completion completion)
{
    if (!completion.done && batch->completions.count > 0 && !vector_last(&batch->completions).done)
        vector_last(&batch->completions).records += completion.records;
    else
        vector_push(&batch->completions, completion);
}

bool producer_append(struct producer *producer, uint32_t shard, const cutlog_record *records,
                     struct completion completion, bool pipelined, struct error *error)
{
    size_t size;
    if (!measure(producer, records, completion.records, &size, error))
        return false;
    if (pipelined && producer->halted.code)
        return FAIL(error, ERROR_UNAVAILABLE, "refused after an earlier failure: %s",
                    producer->halted.message);

    struct outgoing *batch = &producer->open;
    byte_vector *bytes = &producer->builder.bytes;
    if (batch->shard != shard || bytes->count + size > producer->batch_bytes)
        close_batch(producer);
    /* Behind a full batch, this one is likely to fill too, and growing it would copy it. */
    bool follows_full_batch = producer->queue.count > 0 &&
                              vector_last(&producer->queue).bytes.size > producer->batch_bytes / 2;
    if (bytes->count == 0)
        vector_reserve(bytes, follows_full_batch ? MAX(size, producer->batch_bytes) : size);

    size_t size_before = bytes->count;
    for (size_t i = 0; i < completion.records; i++) {
        struct record record = to_record(&records[i]);
        batch_add(&producer->builder, &record,
                  i > 0 ? records[i - 1].topic : batch_last_topic(&producer->builder));
    }
    size_t weight = bytes->count - size_before + (completion.done ? sizeof completion : 0);
    add_completion(batch, completion);
    batch->shard = shard;
    batch->pipelined |= pipelined;
    batch->is_awaited |= !pipelined;
    batch->weight += weight;
    producer->weight += weight;
    return true;
}

struct slice producer_append_batch(struct producer *producer, uint32_t shard,
                                   struct batch_builder *builder)
{
    CHECK(!producer->builder.bytes.items);
    producer->builder = *builder;
    *builder = (struct batch_builder){0};
    producer->open.shard = shard;
    close_batch(producer);
    return slice_keep(vector_last(&producer->queue).bytes);
}

void describe_outcome(struct error *error, enum error_code outcome, const struct error *cause)
{
    error_set(error, outcome, "the append %s: %s",
              outcome == ERROR_UNKNOWN ? "may or may not be stored" : "was not stored",
              cause->message);
}

static void finish_first(struct producer *producer, enum error_code code, uint64_t position)
{
    struct outgoing batch = producer->queue.items[0];
    vector_shift(&producer->queue);
    producer->sent -= producer->sent > 0;
    producer->progress_at = producer->attempt_at = producer->network->clock.now;
    slice_release(&batch.bytes);
    batch.code = code;
    batch.position = position;
    vector_push(&producer->finished, batch);
    if (code && batch.pipelined && !producer->halted.code)
        describe_outcome(&producer->halted, code, &producer->failure);
}

/* Those that were never sent get this code. */
static void fail_all(struct producer *producer, enum error_code code)
{
    close_batch(producer);
    while (producer->queue.count > 0)
        finish_first(producer, producer->sent > 0 ? ERROR_UNKNOWN : code, 0);
}

static bool is_sending(const struct producer_session *session)
{
    const struct producer *producer = session->producer;
    return session->is_granted && producer->sent > 0 && producer->current == session;
}

static void take_receipts(struct producer *producer, const struct msg_resolved *resolved)
{
    bool is_unknown = false;
    while (producer->sent > 0) {
        uint64_t sequence = producer->queue.items[0].sequence;
        size_t at = vector_search(&resolved->receipts, receipt, receipt->sequence < sequence);
        bool is_passed = at < resolved->receipts.count;
        if (is_passed && resolved->receipts.items[at].sequence == sequence) {
            finish_first(producer, ERROR_NONE, resolved->receipts.items[at].position);
        } else if (resolved->more && !is_passed) {
            break;
        } else if (resolved->complete && !is_passed) {
            producer->sent = 0;
        } else {
            is_unknown = true;
            error_set(&producer->failure, ERROR_UNKNOWN,
                      "a connection was lost, and the log was trimmed past it before it came back");
            finish_first(producer, ERROR_UNKNOWN, 0);
        }
    }
    if (is_unknown)
        fail_all(producer, ERROR_UNAVAILABLE);
}

/* Any answer shows that the old session is over. The rest matters only while callers wait. */
static void on_resolved(struct producer_session *session, const struct msg_resolved *resolved)
{
    struct producer *producer = session->producer;
    take_receipts(producer, resolved);
    if (resolved->complete)
        session->grant.mark = resolved->mark;
    producer->attempt_at = producer->network->clock.now;
    if (producer->sent > 0)
        return;
    producer->unresolved = NULL;
    link_end(&session->link);
    link_hurry(&session->link);
}

static bool on_stored(struct producer_session *session, const struct msg_stored *stored)
{
    struct producer *producer = session->producer;
    if (stored->sequence) {
        if (!is_sending(session) || producer->queue.items[0].sequence != stored->sequence)
            return false;
        finish_first(producer, ERROR_NONE, stored->position);
        link_hurry(&session->link);
    }
    session->grant.mark = stored->mark;
    return true;
}

static uint32_t route(struct producer *producer, const struct outgoing *batch)
{
    const struct layout *layout = producer->network->layout;
    struct route *last = &producer->last_route;
    if (last->layout_version != layout->version || last->number != batch->shard)
        *last = (struct route){layout->version, batch->shard,
                               route_append(layout, producer->id, batch->shard)};
    return last->shard;
}

/* No other server would say otherwise, so the batch fails once those before it are settled. */
static void on_refusal(struct producer_session *session, const struct msg_failure *failure)
{
    struct producer *producer = session->producer;
    bool is_of_session = !session->is_granted && producer->sent == 0 && producer->queue.count > 0 &&
                         !producer->unresolved &&
                         route(producer, producer->queue.items) == session->shard;
    if (!failure->request && !is_of_session)
        return;
    producer->refused_sequence =
        failure->request ? failure->request : producer->queue.items[0].sequence;
    error_set(&producer->refusal, failure->code, "%s", failure->text);
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct producer_session *session = owner;
    struct producer *producer = session->producer;
    bool is_resolving = producer->unresolved == session;
    if (message->type == MSG_RESOLVED && is_resolving) {
        on_resolved(session, &message->resolved);
    } else if (message->type == MSG_GRANTED && !is_resolving && !session->is_granted) {
        session->is_granted = true;
        session->grant = message->granted;
    } else if (message->type == MSG_FAILURE) {
        on_refusal(session, &message->failure);
        connection_lost(connection, message->failure.text);
    } else if (message->type != MSG_STORED || !session->is_granted ||
               !on_stored(session, &message->stored)) {
        connection_lost(connection, "its answer makes no sense");
    }
}

static void give_up(struct producer_session *session)
{
    if (is_sending(session))
        session->producer->unresolved = session;
    session->is_granted = false;
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    give_up(owner);
}

static struct producer_session *session_for(struct producer *producer, uint32_t shard)
{
    static const struct handler handler = {.message = on_message, .closed = on_closed};
    while (producer->sessions.count <= shard)
        vector_push(&producer->sessions, NULL);
    if (producer->sessions.items[shard])
        return producer->sessions.items[shard];

    struct producer_session *session = NEW(struct producer_session);
    session->producer = producer;
    session->shard = shard;
    link_init(&session->link, producer->network, SERVICE_SESSION, &handler, session, LINK_TO_SHARD,
              shard);
    session->link.target = producer->network->self; /* A producer in a node tries that first. */
    producer->sessions.items[shard] = session;
    return session;
}

static void begin(struct producer_session *session)
{
    struct producer *producer = session->producer;
    const struct msg_granted *grant = &session->grant;
    producer->attempt_at = producer->network->clock.now;
    if (producer->unresolved)
        link_send(&session->link,
                  MESSAGE(MSG_RESOLVE, .resolve = {session->shard, grant->segment, grant->session,
                                                   producer->id, grant->mark}));
    else
        link_send(&session->link,
                  MESSAGE(MSG_OPEN_SESSION, .open_session = {session->shard, producer->claim,
                                                             producer->claim_epoch}));
}

static void send_batches(struct producer_session *session)
{
    struct producer *producer = session->producer;
    producer->current = session;
    while (producer->sent < producer->queue.count &&
           route(producer, &producer->queue.items[producer->sent]) == session->shard &&
           link_has_room(&session->link, BATCH_BYTES_MAX))
        link_send_with(&session->link, MESSAGE(MSG_APPEND),
                       &producer->queue.items[producer->sent++].bytes, 1);
}

static void time_out(struct producer_session *session)
{
    struct producer *producer = session->producer;
    const struct error *cause = &session->link.last_error;
    error_set(&producer->failure, ERROR_UNAVAILABLE, "shard %u stored nothing for %g s (%s)",
              layout_shard(producer->network->layout, session->shard)->number,
              (double)producer->timeout / SECOND,
              cause->code ? cause->message
                          : "it may lack servers, or the cluster an ordering leader");
    give_up(session);
    link_close(&session->link);
    fail_all(producer, ERROR_UNAVAILABLE);
}

static bool is_eager(const struct producer *producer)
{
    return producer->queue.count < (producer->open.is_awaited ? EAGER_BATCHES : 1);
}

bool producer_wants_advance(const struct producer *producer)
{
    return producer->has_new_batch || is_eager(producer) ||
           (producer->has_lingered && producer->queue.count < EAGER_BATCHES);
}

/* Callbacks that are about to run may add to it. */
static bool is_open_batch_due(struct producer *producer)
{
    producer->has_lingered = producer->queue.count > 0 &&
                             clock_due(&producer->network->clock, producer->closed_at + LINGER);
    return producer->finished.count == 0 &&
           (is_eager(producer) ||
            (producer->has_lingered && producer->queue.count < EAGER_BATCHES));
}

/* What needs no server's word: a released shard has none, and a refusal has had it. */
static void settle(struct producer *producer)
{
    struct producer_session *lost = producer->unresolved;
    const struct layout_shard *shard =
        lost ? layout_shard(producer->network->layout, lost->shard) : NULL;
    /* With no caller waiting, it is enough that the session is over. */
    if (shard &&
        (shard->state == SHARD_RELEASED || (shard->state == SHARD_CLOSED && producer->sent == 0)))
        on_resolved(
            lost, &(struct msg_resolved){.mark = shard->end,
                                         .complete = lost->grant.mark.offset >= shard->end.offset});
    if (producer->sent == 0 && producer->queue.count > 0 &&
        producer->queue.items[0].sequence == producer->refused_sequence) {
        producer->failure = producer->refusal;
        fail_all(producer, producer->refusal.code);
    }
}

void producer_advance(struct producer *producer)
{
    struct clock *clock = &producer->network->clock;
    settle(producer);
    if (is_open_batch_due(producer))
        close_batch(producer);
    producer->has_new_batch = false;
    if (producer->queue.count == 0) {
        producer->progress_at = NEVER;
        return;
    }
    if (producer->progress_at == NEVER)
        producer->progress_at = producer->attempt_at = clock->now;

    struct producer_session *session =
        producer->unresolved ? producer->unresolved
        : producer->sent > 0 ? producer->current
                             : session_for(producer, route(producer, producer->queue.items));
    if (clock_waited(clock, producer->progress_at, producer->timeout)) {
        time_out(session);
        producer->progress_at = NEVER;
        return;
    }
    if (link_advance(&session->link))
        begin(session);
    if (session->is_granted)
        send_batches(session);
    link_watch(&session->link, QUIET_BRIEFLY);
    if (clock_waited(clock, producer->attempt_at, PATIENCE))
        link_close(&session->link);
}

void outgoing_complete(struct outgoing *batch)
{
    uint64_t position = batch->position;
    vector_each (completion, &batch->completions) {
        if (completion->done)
            completion->done(completion->context, (cutlog_status)batch->code,
                             batch->code ? 0 : position);
        position += completion->records;
    }
    vector_free(&batch->completions);
}

void producer_free(struct producer *producer)
{
    vector_each (session, &producer->sessions)
        if (*session)
            link_end(&(*session)->link);
    vector_each (session, &producer->sessions)
        free(*session);
    fail_all(producer, ERROR_UNAVAILABLE);
    vector_each (batch, &producer->finished)
        vector_free(&batch->completions);
    vector_free(&producer->finished);
    vector_free(&producer->queue);

    vector_free(&producer->sessions);
}
