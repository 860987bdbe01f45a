/* Simulated programs, on the client's real state machines. They tell the oracle all that they see.
 */
#pragma once

#include "client/consumer.h"
#include "client/producer.h"
#include "client/reader.h"
#include "tests/sim/oracle.h"

struct writing_user {
    struct actor actor;
    struct network network;
    struct oracle *oracle;
    struct producer producer;
    uint32_t number, shard;
    uint64_t pause;
    uint64_t appends_left;

    /* One that writes under the claim takes it over whenever it has lost it. */
    struct control control;
    struct question question;
    struct claim_change change;
    bool is_claiming, has_lost_claim;
};

void writing_user_init(struct writing_user *user, struct oracle *oracle, uint32_t number,
                       bool claims);

/* Makes this many more appends, over about this long. */
void writing_user_go(struct writing_user *user, uint64_t appends, uint64_t duration);
void writing_user_free(struct writing_user *user);

/* Does one thing after another: reads of every kind, and trims if it may. */
struct reading_user {
    struct actor actor;
    struct network network;
    struct oracle *oracle;
    struct control control;
    struct reader reader;
    bool may_trim;

    enum { RESTING, TRIMMING, ASKING_TAIL, READING } doing;
    uint64_t rest_until, leave_at;
    bool is_retired; /* It starts nothing more. */
    bool is_auditor; /* It reads the whole log once. */
    struct question question;
    size_t topic;
    uint64_t acknowledged_before;
    struct trim_points known_trims;
    struct reader_plan plan;
    u64_vector positions;
    uint64_t next; /* 0 until it is known where the read starts. */
    size_t positions_read;
};

void reading_user_init(struct reading_user *user, struct oracle *oracle, bool may_trim,
                       bool is_auditor);
void reading_user_free(struct reading_user *user);

struct consuming_user {
    struct actor actor;
    struct network network;
    struct oracle *oracle;
    struct control control;
    struct consumer consumer;
    struct reader reader;
    uint64_t floor; /* What was committed before this life began. */
    uint64_t dies_at, commit_at;
    struct question commit;
    bool is_reading, is_committing, was_refused;
    bool was_deposed; /* Before that commit was sent. */
};

void consuming_user_init(struct consuming_user *user, struct oracle *oracle);
/* Takes one that was never started, too. */
void consuming_user_free(struct consuming_user *user);

struct curating_user {
    struct actor actor;
    struct network network;
    struct oracle *oracle;
    struct control control;
    struct reader reader;

    enum { CURATOR_RESTING, CURATOR_ASKING, CURATOR_READING } doing;
    uint64_t rest_until;
    bool is_retired, owes_read, is_done;
    struct question question;
    struct range range;
    bool has_rule[TOPIC_COUNT];

    bool has_snapshot;
    size_t topic;
    uint64_t size; /* UINT64_MAX until it has been read. */
    uint64_t next, seen;
};

void curating_user_init(struct curating_user *user, struct oracle *oracle);

/* These take one that was never started, too. It lifts its rules, reads its snapshot once more,
 * and is then done. */
void curating_user_retire(struct curating_user *user);
void curating_user_free(struct curating_user *user);

struct operating_user {
    struct actor actor;
    struct network network;
    struct cluster *cluster;
    struct control control;
    struct question question;
    bool is_asking;
    uint64_t act_at, pause, whims_end;
    unsigned added;
    struct machine *newcomer;
    char address[24];
    uint32_t servers[COPIES_MAX];
};

/* It makes changes that nothing calls for during `whims_for`, and after that only needful ones. */
void operating_user_init(struct operating_user *user, struct cluster *cluster, uint64_t whims_for);

static inline bool operating_user_is_busy(const struct operating_user *user)
{
    return user->is_asking && user->question.message.type == MSG_CHANGE;
}

void operating_user_free(struct operating_user *user);
