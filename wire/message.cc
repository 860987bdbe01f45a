// The one C++ file: FlatBuffers behind wire/message.h.
// Each table's fields are listed once, and an Encoder or a Decoder walks the list.
extern "C" {
#include "base/vector.h"
#include "wire/columns.h"
}
#include "wire/message.h"

#include <type_traits>
#include <utility>

#include "wire/cutlog_generated.h"

namespace
{

using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;
using Strings = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

// What the schema stores for a field, given what its accessor returns. The verifier checks the
// schema's sizes and we read C's, so the two must agree.
template <class T> struct Stored {
    using type = std::remove_cv_t<std::remove_pointer_t<T>>;
};
template <class T> struct Stored<const flatbuffers::Vector<T> *> : Stored<T> {
};
template <class Schema, class C> constexpr bool same_size = sizeof(typename Stored<Schema>::type) ==
                                                            sizeof(C);

template <class Span> using Item =
    std::remove_const_t<std::remove_pointer_t<decltype(Span::items)>>;

// The schema gives bytes for an array of structs that is packed by column.
template <class Schema> constexpr bool is_packed =
    std::is_same_v<Schema, const flatbuffers::Vector<uint8_t> *>;

// A table's strings and vectors must be written before the table is begun.
class Encoder
{
public:
    explicit Encoder(flatbuffers::FlatBufferBuilder &builder) : builder(builder)
    {
    }

    template <class Schema, class T> void field(voffset_t id, const T &value)
    {
        if constexpr (std::is_arithmetic_v<T>) {
            if (in_table)
                builder.AddElement<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>(
                    id, value, 0);
        } else if constexpr (std::is_same_v<T, mark>) {
            if (in_table)
                builder.AddStruct(id, &value);
        } else if (in_table) {
            builder.AddOffset(id, flatbuffers::Offset<void>(children[taken++]));
        } else if constexpr (is_packed<Schema>) {
            children[written++] = value.count ? packed(value.items, value.count) : 0;
        } else {
            children[written++] = child(value);
        }
    }

    void begin_table()
    {
        in_table = true;
    }

private:
    uoffset_t child(const char *text)
    {
        return text && *text ? builder.CreateString(text).o : 0;
    }

    uoffset_t child(const string_span &texts)
    {
        auto create = [&](size_t i) { return builder.CreateSharedString(texts.items[i]); };
        using Offset = flatbuffers::Offset<flatbuffers::String>;
        return texts.count ? builder.CreateVector<Offset>(texts.count, create).o : 0;
    }

    template <class Span> uoffset_t child(const Span &span)
    {
        return span.count ? builder.CreateVectorOfStructs(span.items, span.count).o : 0;
    }

    template <class Row> uoffset_t packed(const Row *rows, size_t count)
    {
        columns plan = columns_plan(rows, count, sizeof *rows);
        uint8_t *bytes = nullptr;
        uoffset_t offset = builder.CreateUninitializedVector(plan.size, 1, &bytes);
        columns_pack(&plan, rows, bytes);
        return offset;
    }

    flatbuffers::FlatBufferBuilder &builder;
    bool in_table = false;
    uoffset_t children[10] = {};
    size_t written = 0, taken = 0;
};

class Decoder
{
public:
    Decoder(const flatbuffers::Table &table, message &target, size_t budget)
        : table(table), target(target), budget(budget)
    {
    }

    template <class Schema, class T> void field(voffset_t id, T &value)
    {
        if constexpr (std::is_same_v<T, bool>) {
            value = table.GetField<uint8_t>(id, 0) != 0;
        } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, mark>) {
            static_assert(same_size<Schema, T>);
            if (const uint8_t *stored = table.GetAddressOf(id))
                memcpy(&value, stored, sizeof value);
        } else if constexpr (std::is_same_v<T, const char *>) {
            const auto *text = table.GetPointer<const flatbuffers::String *>(id);
            value = text ? c_string(*text) : "";
        } else if constexpr (std::is_same_v<T, string_span>) {
            if (const auto *texts = table.GetPointer<const Strings *>(id))
                strings(*texts, value);
        } else if constexpr (is_packed<Schema>) {
            if (const auto *bytes = table.GetPointer<Schema>(id))
                unpack(*bytes, value);
        } else if (const auto *items = table.GetPointer<const flatbuffers::Vector<uint8_t> *>(id)) {
            static_assert(same_size<Schema, Item<T>>);
            // The verifier aligns a vector's length, not its items.
            valid &= reinterpret_cast<uintptr_t>(items->Data()) % alignof(Item<T>) == 0;
            if (valid)
                value = {reinterpret_cast<const Item<T> *>(items->Data()), items->size()};
        }
    }

    bool finish()
    {
        const char *const *next = target.strings.items;
        for (size_t i = 0; i < span_count; i++) {
            spans[i]->items = next;
            next += spans[i]->count;
        }
        return valid;
    }

private:
    const char *c_string(const flatbuffers::String &text)
    {
        valid &= strlen(text.c_str()) == text.size();
        return text.c_str();
    }

    template <class Span> void unpack(const flatbuffers::Vector<uint8_t> &bytes, Span &span)
    {
        static_assert(sizeof(Item<Span>) % 8 == 0 && sizeof(Item<Span>) / 4 <= ROW_WORDS_MAX);
        void *rows =
            columns_unpack(bytes.Data(), bytes.size(), sizeof(Item<Span>), &span.count, &budget);
        span.items = static_cast<const Item<Span> *>(rows);
        target.unpacked[unpacked_count++] = rows;
        valid &= rows != nullptr;
    }

    // The backing vector may still move, so finish() sets the spans' pointers.
    void strings(const Strings &texts, string_span &span)
    {
        vector_reserve(&target.strings, texts.size());
        for (const flatbuffers::String *text : texts)
            target.strings.items[target.strings.count++] = c_string(*text);
        span.count = texts.size();
        spans[span_count++] = &span;
    }

    const flatbuffers::Table &table;
    message &target;
    size_t budget;
    string_span *spans[2] = {};
    size_t span_count = 0, unpacked_count = 0;
    bool valid = true;
};

#define F(NAME, name) io.template field<decltype(std::declval<T>().name())>(T::VT_##NAME, m.name)
#define FIELDS(Table, Struct, ...)                                                                 \
    template <class Io> void fields(Io &io, Struct &m)                                             \
    {                                                                                              \
        using T = fb::Table;                                                                       \
        __VA_ARGS__;                                                                               \
    }

template <class Io> void fields(Io & /*io*/, msg_empty & /*m*/)
{
}

FIELDS(Hello, msg_hello, F(VERSION, version), F(CLUSTER, cluster), F(SERVICE, service),
       F(NODE, node), F(TARGET, target), F(LAYOUT, layout))
FIELDS(Ping, msg_ping, F(LAYOUT, layout), F(WANTS_ECHO, wants_echo))
FIELDS(Layout, msg_layout, F(CLUSTER, cluster), F(VERSION, version), F(POLICY, policy),
       F(FAILURES, failures), F(NODES, nodes), F(NAMES, names), F(SHARDS, shards),
       F(TUNING, tuning), F(PARTITIONS, partitions), F(LOWS, lows), F(CHECKPOINTS, checkpoints))
FIELDS(Failure, msg_failure, F(REQUEST, request), F(CODE, code), F(POSITION, position),
       F(TEXT, text))
FIELDS(Redirect, msg_redirect, F(LEADER, leader))
FIELDS(Welcome, msg_welcome, F(NODE, node), F(LEADER, leader), F(PID, pid), F(DIRECTORY, directory))
FIELDS(Probe, msg_probe, F(BALLOT, ballot), F(CHOSEN, chosen))
FIELDS(Support, msg_support, F(BALLOT, ballot))
FIELDS(Prepare, msg_prepare, F(BALLOT, ballot), F(CHOSEN, chosen))
FIELDS(Promise, msg_promise, F(BALLOT, ballot), F(VOTES, votes))
FIELDS(Accept, msg_accept, F(BALLOT, ballot), F(SLOT, slot), F(CHOSEN, chosen))
FIELDS(Heartbeat, msg_heartbeat, F(BALLOT, ballot), F(SENT, sent), F(CHOSEN, chosen),
       F(ROUND, round))
FIELDS(Accepted, msg_accepted, F(BALLOT, ballot), F(SYNCED, synced), F(RECEIVED, received),
       F(ROUND, round), F(WALL, wall), F(BEHIND, behind))
FIELDS(Snapshot, msg_snapshot, F(BALLOT, ballot), F(SLOT, slot))
FIELDS(Reject, msg_reject, F(PROMISED, promised))
FIELDS(Report, msg_report, F(SHARDS, shards), F(COUNTS, counts), F(WANTS_TAIL, wants_tail))
FIELDS(Cut, msg_cut, F(TIME, time), F(SHARDS, shards), F(COUNTS, counts), F(STEPS, steps),
       F(GROWTHS, growths))
FIELDS(Open, msg_open, F(SHARD, shard), F(WRITER, writer), F(NONCE, nonce), F(CLAIM, claim),
       F(EPOCH, epoch))
FIELDS(Seal, msg_seal, F(SHARD, shard), F(SEGMENT, segment))
FIELDS(Trim, msg_trim, F(TOPIC, topic), F(BEFORE, before), F(REQUEST, request))
FIELDS(Change, msg_change, F(REQUEST, request), F(KIND, kind), F(NODE, node), F(SHARD, shard),
       F(VALUE, value), F(SERVERS, servers), F(TICKET, ticket), F(ADDRESS, address),
       F(DIRECTORY, directory), F(DOMAIN, domain))
FIELDS(Claim, msg_claim, F(REQUEST, request), F(CHANGES, changes), F(NAMES, names),
       F(TOPICS, topics))
FIELDS(Bookmark, msg_bookmark, F(REQUEST, request), F(ACTION, action), F(NAME, name),
       F(TOPIC, topic), F(POSITION, position), F(EPOCH, epoch), F(HOLDS, holds))
FIELDS(CheckClaim, msg_check_claim, F(NAME, name), F(EPOCH, epoch))
FIELDS(Answer, msg_answer, F(TAIL, tail), F(VERSION, version), F(EPOCH, epoch), F(IDLE, idle),
       F(POSITION, position), F(ARCHIVED, archived))
FIELDS(Registry, msg_registry, F(CLAIMS, claims), F(BOOKMARKS, bookmarks), F(NAMES, names),
       F(OUTCOMES, outcomes))
FIELDS(Pulse, msg_pulse, F(HEALTH, health), F(UNREACHABLE, unreachable), F(HOT_FROM, hot_from),
       F(HOT_BYTES, hot_bytes), F(ROOM, room), F(HAS_TAGS, has_tags), F(PARTITIONS, partitions),
       F(SPLIT_POINTS, split_points))
FIELDS(Sync, msg_sync, F(VERSION, version), F(SHARDS, shards))
FIELDS(Ordered, msg_ordered, F(VERSION, version), F(SLOT, slot), F(TAIL, tail), F(TIME, time),
       F(HEADS, heads), F(RUNS, runs), F(SEGMENTS, segments), F(TRIMS, trims), F(TOPICS, topics),
       F(ALLOWED, allowed))
FIELDS(OpenSession, msg_open_session, F(SHARD, shard), F(CLAIM, claim), F(EPOCH, epoch))
FIELDS(Granted, msg_granted, F(SEGMENT, segment), F(SESSION, session), F(MARK, mark))
FIELDS(Stored, msg_stored, F(SEQUENCE, sequence), F(POSITION, position), F(MARK, mark))
FIELDS(Resolve, msg_resolve, F(SHARD, shard), F(SEGMENT, segment), F(SESSION, session),
       F(PRODUCER, producer), F(MARK, mark))
FIELDS(Resolved, msg_resolved, F(RECEIPTS, receipts), F(MARK, mark), F(COMPLETE, complete),
       F(MORE, more))
FIELDS(Copy, msg_copy, F(SHARD, shard), F(SEGMENT, segment), F(INDEX, index))
FIELDS(Resend, msg_resend, F(SHARD, shard))
FIELDS(CloseSession, msg_close_session, F(SHARD, shard), F(SEGMENT, segment), F(SESSION, session))
FIELDS(SessionClosed, msg_session_closed, F(SHARD, shard), F(SEGMENT, segment), F(SESSION, session),
       F(END, end))
FIELDS(Fetch, msg_fetch, F(SHARD, shard), F(POSITION, position), F(MENDS, mends))
FIELDS(Fetched, msg_fetched, F(SHARD, shard), F(VERSION, version), F(FROM, from), F(MENDS, mends),
       F(RUNS, runs), F(MORE, more), F(LACKS_LAST, lacks_last))
FIELDS(Subscribe, msg_subscribe, F(REQUEST, request), F(SHARD, shard), F(VERSION, version),
       F(FROM, from), F(END, end), F(SINCE, since), F(TOPIC, topic), F(POSITIONS, positions),
       F(VIEW, view), F(GRAIN, grain), F(ARCHIVED, archived), F(STAYS, stays),
       F(IS_FAMILY, is_family), F(LOW, low), F(HIGH, high))
FIELDS(Delivery, msg_delivery, F(REQUEST, request), F(WATERMARK, watermark), F(TAIL, tail),
       F(TRIMMED, trimmed), F(DELETED, deleted), F(SECTIONS, sections))
FIELDS(Assign, msg_assign, F(TASK, task))
FIELDS(TaskEnd, msg_task_end, F(TASK, task), F(EXTENT, extent), F(TROUBLE, trouble))
FIELDS(Survey, msg_survey, F(EXTENT, extent), F(POSITION, position), F(FINDING, finding),
       F(NODE, node), F(AS_OF, as_of))
FIELDS(Topic, msg_topic, F(REQUEST, request), F(ACTION, action), F(TOPIC, topic), F(AGE, age),
       F(BYTES, bytes), F(BEFORE, before), F(AS_OF, as_of), F(SOURCES, sources), F(RANGES, ranges))
FIELDS(Tick, msg_tick, F(TIME, time))
FIELDS(Inquire, msg_inquire, F(PARTS, parts))
FIELDS(Archive, msg_archive, F(TAIL, tail), F(VERSION, version), F(TRIMMED, trimmed),
       F(PARTS, parts), F(FACTS, facts), F(SUMMARY, summary), F(EXTENTS, extents), F(TASKS, tasks),
       F(DROPS, drops), F(POINTERS, pointers), F(RULES, rules), F(TIMELINE, timeline),
       F(NAMES, names))
FIELDS(Upload, msg_upload, F(TASK, task), F(PIECE, piece))
FIELDS(Pages, msg_pages, F(REQUEST, request))
FIELDS(PieceEnd, msg_piece_end, F(DIGEST, digest))
FIELDS(ReadPiece, msg_read_piece, F(REQUEST, request), F(EXTENT, extent), F(PIECE, piece),
       F(LENGTH, length), F(OFFSET, offset), F(SIZE, size), F(IS_HASTY, is_hasty))
FIELDS(Partition, msg_partition, F(REQUEST, request), F(ACTION, action), F(TABLE, table),
       F(NAME, name), F(ID, id), F(VERSION, version), F(OWNER, owner), F(STANDBY, standby),
       F(TARGET, target), F(CHECKPOINT, checkpoint), F(OLD_TARGET, old_target))
FIELDS(Call, msg_call, F(CLIENT, client), F(SEQUENCE, sequence), F(SLOT, slot), F(KIND, kind),
       F(TABLE, table), F(IS_RESENT, is_resent), F(NAME, name), F(KEY, key), F(DIGEST, digest))
FIELDS(Reply, msg_reply, F(SEQUENCE, sequence), F(SLOT, slot), F(CODE, code))
FIELDS(JournalCheckpoint, msg_journal_checkpoint, F(REPLAY_FROM, replay_from), F(END, end),
       F(FILES, files))
FIELDS(StorageCheckpoint, msg_storage_checkpoint, F(REPLICAS, replicas), F(COUNTS, counts),
       F(USES, uses), F(TOPICS, topics), F(WOUNDS, wounds), F(EXCUSED, excused))

template <class Io> void walk(Io &io, message &m)
{
    switch (m.type) {
#define WALK(type, Table, Struct, member)                                                          \
    case type:                                                                                     \
        static_assert(int{type} == int{fb::Body_##Table});                                         \
        return fields(io, m.member);
        MESSAGE_TYPES(WALK)
    case MSG_NONE:
        return;
    }
}

} // namespace

void message_encode(const message *source, byte_vector *out)
{
    flatbuffers::FlatBufferBuilder builder(256);
    message m = *source;
    Encoder encoder(builder);
    walk(encoder, m);
    encoder.begin_table();
    uoffset_t start = builder.StartTable();
    walk(encoder, m);
    flatbuffers::Offset<void> body(builder.EndTable(start));
    builder.TrackMinAlign(MESSAGE_ALIGNMENT);
    builder.Finish(fb::CreateMessage(builder, static_cast<fb::Body>(m.type), body));
    vector_append(out, builder.GetBufferPointer(), size_t{builder.GetSize()});
}

static bool decode(const uint8_t *data, size_t size, size_t budget, message *target)
{
    memset(target, 0, sizeof *target);
    if (size >= FLATBUFFERS_MAX_BUFFER_SIZE ||
        reinterpret_cast<uintptr_t>(data) % MESSAGE_ALIGNMENT != 0)
        return false;
    flatbuffers::Verifier verifier(data, size);
    if (size < MESSAGE_ALIGNMENT || !fb::VerifyMessageBuffer(verifier))
        return false;

    // The verifier lets absent and unknown unions through.
    const fb::Message *root = fb::GetMessage(data);
    if (!root->body() || root->body_type() == fb::Body_NONE || root->body_type() > fb::Body_MAX)
        return false;

    target->type = static_cast<message_type>(root->body_type());
    Decoder decoder(*static_cast<const flatbuffers::Table *>(root->body()), *target, budget);
    walk(decoder, *target);
    if (decoder.finish())
        return true;
    message_release(target);
    return false;
}

bool message_decode(const uint8_t *data, size_t size, message *target)
{
    return decode(data, size, FRAME_BYTES_MAX, target);
}

message_type message_peek_type(const uint8_t *data, size_t size)
{
    return size ? static_cast<message_type>(fb::GetMessage(data)->body_type()) : MSG_NONE;
}

void message_encode_sized(const message *source, byte_vector *out)
{
    uint64_t size = 0;
    append_bytes(out, &size, sizeof size);
    size_t start = out->count;
    message_encode(source, out);
    size = out->count - start;
    memcpy(out->items + start - sizeof size, &size, sizeof size);
}

bool message_decode_sized(const uint8_t **data, size_t *size, message *target)
{
    uint64_t length = 0;
    memset(target, 0, sizeof *target);
    if (*size < sizeof length)
        return false;
    memcpy(&length, *data, sizeof length);
    if (length > *size - sizeof length || !decode(*data + sizeof length, length, SIZE_MAX, target))
        return false;
    *data += sizeof length + length;
    *size -= sizeof length + length;
    return true;
}

void message_release(message *target)
{
    vector_free(&target->strings);
    for (void *&rows : target->unpacked)
        free(std::exchange(rows, nullptr));
}
