/* The job that decides commands. It makes each take effect once, and in its client's order, by
 * three kinds of note:
 *
 *   'L' client       -> the sequence of its last command that has a receipt
 *   'R' client slot  -> the sequence and the answer of the last command in that slot
 *   'K' key          -> the digest and the answer of the command that had that idempotency key
 *
 * A refusal leaves no note, unless it is of a resent command: the first copy of that may still be
 * on its way, and must not be accepted after the client has been told no. */
#include "consumers/partition/server.h"
#include "wire/names.h"

enum { LATEST = 'L', RECEIPT = 'R', IDEMPOTENCY_KEY = 'K' };

static void add_record(struct decision *decision, const struct record *record)
{
    batch_add(&decision->batch, record, batch_last_topic(&decision->batch));
}

static void log_notes(struct decision *decision)
{
    if (decision->notes.count > 0)
        add_record(decision,
                   &(struct record){decision->topic, decision->notes.items, decision->notes.count});
    decision->notes.count = 0;
}

void decision_log(struct decision *decision, struct record record)
{
    record.topic = decision->topic + 1;
    add_record(decision, &record);
    decision->table->apply(&decision->effects, &decision->key, &record, 0);
    overlay_add(decision->overlay, decision->flight, &decision->effects);
}

void decision_note(struct decision *decision, const struct key *key, struct slice value)
{
    write_pair(&decision->effects, key_slice(key), value);
    if (decision->notes.count + decision->effects.count > RECORD_BYTES_MAX)
        log_notes(decision);
    append_bytes(&decision->notes, decision->effects.items, decision->effects.count);
    overlay_add(decision->overlay, decision->flight, &decision->effects);
}

static void make_key(struct key *key, char kind, const struct msg_call *call)
{
    key_restart(key, kind);
    if (kind == IDEMPOTENCY_KEY)
        key_add_name(key, call->key);
    else
        key_add_number(key, call->client);
    if (kind == RECEIPT)
        key_add_number(key, call->slot);
}

/* One note serves a run of one client's commands. */
static void note_latest(struct decision *decision)
{
    if (!decision->latest)
        return;
    make_key(&decision->key, LATEST, decision->latest);
    decision_note(decision, &decision->key,
                  slice_borrow(&decision->latest->sequence, sizeof(uint64_t)));
    decision->latest = NULL;
}

static void turn_to(struct decision *decision, const struct msg_call *call)
{
    const char *family = table_facts[call->table].family;
    bool is_same_name =
        *decision->topic && strcmp(name_in_topic(decision->topic, family), call->name) == 0;
    if (!is_same_name || (decision->latest && decision->latest->client != call->client))
        note_latest(decision);
    if (is_same_name)
        return;
    log_notes(decision);
    stpcpy(stpcpy(stpcpy(decision->topic, "$"), family), call->name);
    key_begin(&decision->key, call->table, call->name);
}

static void remember(struct decision *decision, char kind, uint64_t mark,
                     const struct served_call *call)
{
    byte_vector value = {0};
    put_u64(&value, mark);
    put_u8(&value, (uint8_t)call->code);
    append_bytes(&value, call->answer.items, call->answer.count);
    make_key(&decision->key, kind, &call->message);
    decision_note(decision, &decision->key, slice_of(&value));
    vector_free(&value);
}

/* False if there is no such note. `rest` gets what follows its mark. */
static bool look_up(struct table_call *request, char kind, const struct msg_call *call,
                    uint64_t *mark, struct fields *rest)
{
    *rest = (struct fields){0};
    make_key(&request->key, kind, call);
    bool found = view_get(request->view, key_slice(&request->key), &rest->rest);
    *mark = found ? take_u64(rest) : 0;
    return found;
}

static void answer_as_before(struct served_call *call, struct fields note)
{
    call->code = take_u8(&note);
    append_bytes(&call->answer, note.rest.data, note.rest.size);
}

static bool answer_by_key(struct table_call *request, struct served_call *call)
{
    const struct msg_call *message = &call->message;
    struct fields note;
    uint64_t digest;
    if (!*message->key || !look_up(request, IDEMPOTENCY_KEY, message, &digest, &note))
        return false;
    error_set(&request->error, ERROR_INVALID,
              "the idempotency key \"%s\" has been used for something else", message->key);
    if (digest == message->digest)
        answer_as_before(call, note);
    else
        call_refuse(call, &request->error);
    return true;
}

/* It has had its turn. With no receipt, it changed nothing then, and must not now. */
static void answer_again(struct table_call *request, struct served_call *call)
{
    struct fields receipt;
    uint64_t sequence;
    if (look_up(request, RECEIPT, &call->message, &sequence, &receipt) &&
        sequence == call->message.sequence) {
        answer_as_before(call, receipt);
    } else if (!answer_by_key(request, call)) {
        error_set(&request->error, ERROR_CONFLICT,
                  "it was refused, and the reason was lost with a connection");
        call_refuse(call, &request->error);
    }
}

/* True if it has changed anything. */
static bool decide_afresh(struct decision *decision, struct table_call *request,
                          struct served_call *call)
{
    if (answer_by_key(request, call))
        return false;
    if (!decision->table->decide(request, decision)) {
        call_refuse(call, &request->error);
        return false;
    }
    if (*call->message.key)
        remember(decision, IDEMPOTENCY_KEY, call->message.digest, call);
    return true;
}

static void decide_one(struct decision *decision, struct store_view *view, struct served_call *call)
{
    const struct msg_call *message = &call->message;
    struct table_call request;
    request_begin(&request, view, call);
    turn_to(decision, message);
    uint64_t latest = decision->latest ? decision->latest->sequence : 0;
    if (!latest)
        look_up(&request, LATEST, message, &latest, &(struct fields){0});
    if (latest >= message->sequence) {
        answer_again(&request, call);
    } else if (decide_afresh(decision, &request, call) || message->is_resent) {
        remember(decision, RECEIPT, message->sequence, call);
        decision->latest = message;
    }
}

static int by_name_then_turn(const void *left, const void *right)
{
    const struct served_call *a = *(struct served_call *const *)left,
                             *b = *(struct served_call *const *)right;
    int order = strcmp(a->message.name, b->message.name);
    return order ? order : (a->turn > b->turn) - (a->turn < b->turn);
}

/* A name's records are kept together, as each change of topic costs the log a section. The calls
 * that do not fit are left for the next decision. */
bool decision_run(struct errand *errand, struct kv *kv, struct error *error)
{
    struct decision *decision = CONTAINER_OF(errand, struct decision, errand);
    served_calls *calls = &decision->calls;
    size_t bytes = 0, count = 0, limit = errand->server->options.chunk_bytes;
    while (count < calls->count && bytes < limit)
        bytes += calls->items[count++]->body.size;
    if (count > 1)
        qsort(calls->items, count, sizeof(struct served_call *), by_name_then_turn);
    overlay_forget(decision->overlay, decision->applied, decision->memory);
    struct store_view view = view_open(kv, decision->overlay);
    while (decision->decided < count &&
           decision->batch.bytes.count + decision->notes.count < 2 * limit)
        decide_one(decision, &view, calls->items[decision->decided++]);
    note_latest(decision);
    log_notes(decision);
    return view_close(&view, error);
}
