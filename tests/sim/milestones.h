#pragma once

/* Things that a run should meet. A set of seeds in which one never happens has tested too little.
 */
#define MILESTONES(X)                                                                              \
    /* What users saw */                                                                           \
    X(STORED)                                                                                      \
    X(REFUSED)                                                                                     \
    X(UNKNOWN)                                                                                     \
    X(REFUSED_FULL)                                                                                \
    X(FENCED)                                                                                      \
    X(RECORD_READ)                                                                                 \
    X(GAP_READ)                                                                                    \
    X(TRIMMED_READ)                                                                                \
    X(POSITION_READ)                                                                               \
    X(TRIM)                                                                                        \
    X(TRIM_HELD)                                                                                   \
    X(CLAIM)                                                                                       \
    X(CLAIM_LOST)                                                                                  \
    X(COMMIT)                                                                                      \
    X(COMMIT_REFUSED)                                                                              \
    X(TAKEOVER)                                                                                    \
    X(DROP)                                                                                        \
    X(DROP_REFUSED)                                                                                \
    X(SNAPSHOT_READ)                                                                               \
    X(SHARE_COUNTED)                                                                               \
    X(EXPIRED)                                                                                     \
    X(SHRUNK)                                                                                      \
    /* The stream layer */                                                                         \
    X(ARCHIVING)                                                                                   \
    X(REWRITING)                                                                                   \
    X(CODING)                                                                                      \
    X(REPAIRING)                                                                                   \
    X(REED_SOLOMON)                                                                                \
    X(LRC)                                                                                         \
    X(EXTENT_DEAD)                                                                                 \
    X(EXTENT_SPARSE)                                                                               \
    X(PIECE_DAMAGED)                                                                               \
    X(TASK_ABANDONED)                                                                              \
    X(TASK_FORSAKEN)                                                                               \
    X(OUTCOME_REPEATED)                                                                            \
    X(SENT_TO_EXTENTS)                                                                             \
    X(REDIRECTED)                                                                                  \
    /* Faults */                                                                                   \
    X(CRASH)                                                                                       \
    X(POWER_CUT)                                                                                   \
    X(BLACKOUT)                                                                                    \
    X(STOP_IN_JOB)                                                                                 \
    X(FAILED_SYNC)                                                                                 \
    X(STUCK_DISK)                                                                                  \
    X(DISK_FULL)                                                                                   \
    X(STOP_WHEN_FULL)                                                                              \
    X(ROT)                                                                                         \
    X(METADATA_ROT)                                                                                \
    X(WIPE)                                                                                        \
    X(INDEX_LOST)                                                                                  \
    X(RESET)                                                                                       \
    X(BLACK_HOLE)                                                                                  \
    X(STALL)                                                                                       \
    X(CUT_OFF)                                                                                     \
    X(ONE_WAY)                                                                                     \
    X(LINK_BLOCKED)                                                                                \
    X(LASTING_CUT)                                                                                 \
    X(TIMED_FAILOVER)                                                                              \
    X(PAUSE)                                                                                       \
    X(CLOCK_JUMP)                                                                                  \
    /* The operator's changes */                                                                   \
    X(NODE_ADDED)                                                                                  \
    X(NODE_REPLACED)                                                                               \
    X(DRAIN)                                                                                       \
    X(NODE_REMOVED)                                                                                \
    X(ROLE_CHANGE)                                                                                 \
    X(SHARD_ADDED)                                                                                 \
    X(SHARD_FINALIZED)                                                                             \
    /* Recovery */                                                                                 \
    X(ELECTION)                                                                                    \
    X(MARKED_DOWN)                                                                                 \
    X(FINALIZE_ADD)                                                                                \
    X(REPLACE)                                                                                     \
    X(BYPASS)                                                                                      \
    X(VOTE_GIVEN)                                                                                  \
    X(VOTE_TAKEN)                                                                                  \
    X(OPEN)                                                                                        \
    X(COPY_BEGUN)                                                                                  \
    X(COPY_WHOLE)                                                                                  \
    X(DAMAGE_FOUND)                                                                                \
    X(MENDED)                                                                                      \
    X(ROOM_AGAIN)                                                                                  \
    X(RETIRED)                                                                                     \
    X(SNAPSHOT_SENT)                                                                               \
    X(LESSON_SENT)                                                                                 \
    X(RESOLVED)                                                                                    \
    X(RELAYED)                                                                                     \
    X(FETCHED)                                                                                     \
    X(FILE_RELEASED)                                                                               \
    /* The partition layer, whose scenario is held to these alone */                               \
    X(CALL_RESENT)                                                                                 \
    X(CONDITION_FAILED)                                                                            \
    X(CALL_UNKNOWN)                                                                                \
    X(CALL_FULL)                                                                                   \
    X(KEY_REPEATED)                                                                                \
    X(PAGE_CUT_SHORT)                                                                              \
    X(TAG_FOUND)                                                                                   \
    X(TAG_SWEPT)                                                                                   \
    X(SPLIT)                                                                                       \
    X(MERGE)                                                                                       \
    X(MOVE)                                                                                        \
    X(OWN_SPLIT)                                                                                   \
    X(OWN_MERGE)                                                                                   \
    X(NEW_OWNER)                                                                                   \
    X(CHECKPOINT)                                                                                  \
    X(RESTORE)                                                                                     \
    X(STORE_FAILED)

#define MILESTONE_ENUMERATOR(name) SAW_##name,
enum milestone { MILESTONES(MILESTONE_ENUMERATOR) MILESTONE_COUNT };

enum { FIRST_OF_TABLES = SAW_CALL_RESENT };
