/* One voter's state, shared by the files of this folder. */
#pragma once

#include "paxos/paxos.h"
#include "runtime/journal.h"
#include "wire/link.h"

#define LEADER_TIMEOUT SUSPECT_AFTER

struct slot {
    uint64_t ballot;
    struct slice value;
    uint64_t location; /* Of the vote, in the journal. */
};

typedef VECTOR(struct slot) slot_vector;

/* A node that votes or has spoken to us, ourselves included. */
struct peer {
    uint32_t node;
    struct link link; /* Carries all that we say to it. Unused for ourselves. */
    struct connection *inbound;
    bool votes;

    /* What a candidate or leader knows of it. */
    bool agreed; /* It has answered our probe, our prepare or our lead, whichever is current. */
    uint64_t sent, synced, round;
    uint64_t heard_at;
    int64_t wall_offset; /* Its wall clock, less our monotonic one. */
};

enum stance {
    FOLLOWING,
    PROBING,
    SYNCING_BALLOT, /* Our own promise goes first, so that no ballot is ever used twice. */
    PREPARING,
    PROPOSING,
};

struct paxos {
    struct host *host;
    struct clock *clock;
    struct paxos_options options;
    const struct paxos_machine *machine;
    void *owner;
    struct journal *journal;
    VECTOR(struct peer *) peers;
    struct peer *voters[VOTERS_MAX + 1]; /* One more, for a moment, while one is replaced. */
    size_t voter_count;
    struct peer *self;
    bool is_recovering;

    /* The log. slots.items[0] is slot `compacted` + 1. */
    slot_vector slots;
    uint64_t compacted, snapshot_slot, chosen;
    size_t snapshot_bytes;

    /* The acceptor. `received` and `synced` are as in struct msg_accepted. */
    uint64_t promised, promise_location;
    uint64_t received, synced;
    bool owes_promise, owes_answer, behind;
    uint64_t promise_after;  /* The candidate's chosen slot. */
    uint64_t asked_from;     /* Where we last asked for a resend, plus one. */
    uint64_t leaders_chosen; /* As the leader of `promised` last said. */
    uint64_t leaders_round;
    struct connection *from_leader; /* NULL if none is known. */
    uint64_t leader_heard_at;
    uint32_t followed;

    /* The candidate and leader. */
    enum stance stance;
    uint64_t ballot, highest_ballot_seen;
    uint64_t campaign_at;
    slot_vector recovered; /* The highest votes reported for the slots after `chosen`. */
    uint64_t own_first_slot;
    bool leading, is_at_barrier;
    uint64_t round, wanted_round;
    uint64_t heartbeat_at;
};

/* A ballot is a counter above the number of the node that owns it. */
enum { BALLOT_NODE_BITS = 16 };

static inline uint32_t ballot_node(uint64_t ballot)
{
    return (uint32_t)(ballot & ((1U << BALLOT_NODE_BITS) - 1));
}

static inline size_t majority(const struct paxos *paxos)
{
    return paxos->voter_count / 2 + 1;
}

/* voters.c */
struct peer *find_peer(struct paxos *paxos, uint32_t node);
/* Call whenever the state machine's voters may have changed. */
void voters_update(struct paxos *paxos);
void voters_teach_if_needed(struct paxos *paxos, struct peer *candidate);
bool voters_on_lesson(struct paxos *paxos, uint64_t slot, struct slice snapshot);

/* log.c */
bool log_recover(struct paxos *paxos, struct error *error);
uint64_t log_last(const struct paxos *paxos);
struct slot *log_slot(const struct paxos *paxos, uint64_t slot);
void log_promise(struct paxos *paxos);
void log_vote(struct paxos *paxos, uint64_t slot, struct slice value);
bool log_install(struct paxos *paxos, uint64_t slot, struct slice snapshot);
void log_apply_through(struct paxos *paxos, uint64_t slot);
void log_compact_if_due(struct paxos *paxos);
void slots_free(slot_vector *slots);

/* acceptor.c */
void acceptor_raise(struct paxos *paxos, uint64_t ballot);
void acceptor_vote(struct paxos *paxos, struct slice value);
void on_prepare(struct paxos *paxos, struct peer *from, const struct msg_prepare *prepare);
void on_leader_message(struct paxos *paxos, struct peer *from, struct connection *connection,
                       const struct message *message, struct slice body);
void acceptor_advance(struct paxos *paxos);
void acceptor_learn(struct paxos *paxos);

/* election.c */
void election_postpone(struct paxos *paxos, uint64_t delay);
void step_down(struct paxos *paxos);
void on_probe(struct paxos *paxos, struct peer *from, const struct msg_probe *probe);
void on_support(struct paxos *paxos, struct peer *from, const struct msg_support *support);
bool on_promise(struct paxos *paxos, struct peer *from, const struct msg_promise *promise,
                struct slice values);
void on_reject(struct paxos *paxos, const struct msg_reject *reject);
void election_advance(struct paxos *paxos);

/* leader.c */
void leader_begin(struct paxos *paxos);
void on_accepted(struct paxos *paxos, struct peer *from, const struct msg_accepted *accepted);
void leader_advance(struct paxos *paxos);
void leader_abdicate(struct paxos *paxos);
void send_snapshot(struct paxos *paxos, struct peer *peer, uint64_t ballot);
void leader_send(struct paxos *paxos);
