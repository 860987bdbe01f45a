/* Measures how long producers go without an acknowledgement when something happens to a cluster.
 * Each case has a new one, so that none inherits another's repairs. */
#include "cli/bench/scratch_cluster.h"
#include "cli/bench/steady_load.h"
#include "cli/shard.h"
#include "runtime/system.h"

#define WARM_UP (300 * MILLISECOND)
/* Watched after the first recovery, as a later seal or repair may cause a second pause. */
#define AFTERMATH (1500 * MILLISECOND)
#define POLL_PERIOD (10 * MILLISECOND)

/* A producer picks its server at random. With this many, hardly ever is a server left out. */
enum { PRODUCERS_PER_SERVER = 5, BENCH_NODES_MAX = 16 };

enum fault { FAULT_KILL, FAULT_FREEZE, FAULT_ADD_SHARD, FAULT_FINALIZE_SHARD, FAULT_COUNT };
static const char *const fault_names[FAULT_COUNT] = {"kill", "freeze", "add-shard",
                                                     "finalize-shard"};

struct request {
    uint32_t policies, faults; /* A bit for each. */
    uint32_t nodes, rounds;
    bool json;
};

struct trial {
    enum policy policy;
    enum fault fault;
    uint32_t node; /* The victim, if the fault has one. NO_NODE asks for the leader. */
    bool was_leader;
    uint64_t pause;
};

static bool has_victim(enum fault fault)
{
    return fault == FAULT_KILL || fault == FAULT_FREEZE;
}

/* Waits until every producer gets acknowledgements, and then for `duration` more. */
static bool let_flow(struct supervisor *supervisor, const struct steady_load *load,
                     uint64_t duration)
{
    uint64_t end = NEVER;
    while (supervisor_sleep(supervisor, POLL_PERIOD)) {
        if (end == NEVER && steady_load_is_flowing(load))
            end = system_now() + duration;
        if (system_now() >= end)
            return true;
    }
    return refuse("interrupted");
}

static bool choose_victim(const struct cluster *cluster, struct trial *trial)
{
    cutlog_node *nodes;
    size_t count;
    if (!succeeded(cutlog_nodes(cluster->log, &nodes, &count)))
        return false;
    uint32_t leader = NO_NODE;
    for (size_t i = 0; i < count; i++)
        if (nodes[i].leader)
            leader = (uint32_t)nodes[i].id;
    free(nodes);
    if (trial->node == NO_NODE)
        trial->node = leader;
    trial->was_leader = trial->node == leader;
    return leader != NO_NODE || refuse("the cluster had no leader before the fault");
}

static bool inject(const struct supervisor *supervisor, struct cluster *cluster,
                   const struct trial *trial)
{
    if (trial->fault == FAULT_ADD_SHARD)
        return shard_add(cluster, NULL, NO_NODE);
    if (trial->fault == FAULT_FINALIZE_SHARD) {
        uint32_t shard = 0;
        while (layout_shard(&cluster->layout, shard)->state != SHARD_OPEN)
            shard++;
        return shard_finalize(cluster, shard);
    }
    pid_t pid = supervisor->children.items[trial->node].pid;
    return (pid > 0 && kill(pid, trial->fault == FAULT_KILL ? SIGKILL : SIGSTOP) == 0) ||
           refuse("node %u was not running", trial->node);
}

/* A crash of its own would otherwise pass for a fault that the cluster rode through. */
static bool others_survived(struct supervisor *supervisor, const struct trial *trial)
{
    int status;
    for (const struct child *child; (child = supervisor_reap(supervisor, &status));)
        if (child->number != trial->node)
            return refuse("node %u stopped by itself", child->number);
    return true;
}

static bool measure(struct supervisor *supervisor, struct cluster *cluster, struct trial *trial)
{
    const struct layout *layout = &cluster->layout;
    struct steady_load *load = steady_load_start(
        supervisor->url, PRODUCERS_PER_SERVER * layout->copies * count_open_shards(layout));
    if (!load)
        return false;
    bool ok = let_flow(supervisor, load, WARM_UP) && cluster_refresh(cluster) &&
              (!has_victim(trial->fault) || choose_victim(cluster, trial));
    steady_load_watch(load);
    ok = ok && inject(supervisor, cluster, trial);
    /* An append that was sent just before the fault is no sign of recovery. */
    steady_load_watch(load);
    ok = ok && let_flow(supervisor, load, AFTERMATH);
    ok = steady_load_stop(load, &trial->pause) && ok && steady_load_verify(load, cluster->log) &&
         others_survived(supervisor, trial);
    steady_load_free(load);
    return ok;
}

static void report(const struct trial *trial, bool json)
{
    const char *policy = policy_name(trial->policy), *fault = fault_names[trial->fault];
    double pause_ms = (double)trial->pause / MILLISECOND;
    char victim[32] = "";
    if (trial->node != NO_NODE)
        snprintf(victim, sizeof victim, "node %u%s", trial->node,
                 trial->was_leader ? ", the leader" : "");
    if (json)
        print_json(json_pack("{ss ss so? sb sf}", "policy", policy, "fault", fault, "node",
                             *victim ? json_integer(trial->node) : NULL, "was_leader",
                             trial->was_leader, "pause_ms", pause_ms));
    else
        printf("%-9s %-15s %-20s %7.1f ms\n", policy, fault, victim, pause_ms);
}

static bool run_trial(const struct request *request, struct trial *trial)
{
    struct scratch_cluster scratch;
    struct error error;
    struct config config;
    config_for_local_cluster(&(struct local_cluster){"", request->nodes, .policy = trial->policy},
                             &config);
    bool ok = scratch_cluster_start(&scratch, &config, request->nodes, &error) ||
              refuse("%s", error.message);
    layout_free(&config.layout);
    struct cluster cluster = {.flags.url = scratch.supervisor.url};
    ok = ok && cluster_open(&cluster) && measure(&scratch.supervisor, &cluster, trial);
    if (ok) {
        report(trial, request->json);
    } else if (!scratch.supervisor.is_interrupted) {
        failure("that was with --policy %s --fault %s", policy_name(trial->policy),
                fault_names[trial->fault]);
        scratch_cluster_show_log(&scratch);
    }
    ok = cluster_close(&cluster, ok) == EXIT_DONE;
    scratch_cluster_remove(&scratch);
    return ok;
}

/* Each cluster elects its own leader, so it may take one more case to hit one. */
static bool run_fault(const struct request *request, enum policy policy, enum fault fault)
{
    bool has_hit_leader = false;
    for (uint32_t node = 0; has_victim(fault) && node < request->nodes; node++) {
        struct trial trial = {policy, fault, node};
        if (!run_trial(request, &trial))
            return false;
        has_hit_leader |= trial.was_leader;
    }
    return has_hit_leader || run_trial(request, &(struct trial){policy, fault, NO_NODE});
}

static bool run_round(const struct request *request)
{
    for (enum policy policy = 0; policy < POLICY_COUNT; policy++)
        for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
            if ((request->policies & 1U << policy) && (request->faults & 1U << fault) &&
                !run_fault(request, policy, fault))
                return false;
    return true;
}

static enum fault fault_option(void)
{
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        if (strcmp(optarg, fault_names[fault]) == 0)
            return fault;
    usage_error("--fault is kill, freeze, add-shard or finalize-shard, not \"%s\"", optarg);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"policy", required_argument, NULL, 'p'},
                                            {"fault", required_argument, NULL, 'f'},
                                            {"nodes", required_argument, NULL, 'n'},
                                            {"rounds", required_argument, NULL, 'r'},
                                            {"json", no_argument, NULL, OPTION_JSON},
                                            HELP_OPTION,
                                            {0}};
    struct request request = {.nodes = 3, .rounds = 1};
    for (int option; (option = next_option(argc, argv, options, NULL)) != -1;) {
        if (option == 'p')
            request.policies |= 1U << policy_option();
        else if (option == 'f')
            request.faults |= 1U << fault_option();
        else if (option == 'n')
            request.nodes = (uint32_t)number_option("nodes", 3, BENCH_NODES_MAX);
        else if (option == 'r')
            request.rounds = (uint32_t)number_option("rounds", 1, 1000);
        else
            request.json = true;
    }
    expect_no_more_operands(argc, argv);
    request.policies = request.policies ? request.policies : UINT32_MAX;
    request.faults = request.faults ? request.faults : UINT32_MAX;

    supervisor_take_signals();
    for (uint32_t round = 0; round < request.rounds; round++)
        if (!run_round(&request))
            return EXIT_FAILED;
    return EXIT_DONE;
}

const struct command bench_failover_command = {
    "bench failover", "Measure how long a failure or a change pauses appends",
    "Usage: cutlog bench failover [OPTION]...\n"
    "\n"
    "For each case, starts a cluster of its own under $TMPDIR, with producers that each append\n"
    "every 4 ms. It injects the fault, and prints the longest that any producer went without an\n"
    "acknowledgement. It fails unless the log then has each record once and in order.\n"
    "\n"
    "  --policy POLICY  mask, finalize or replace (default: each)\n"
    "  --fault FAULT    kill or freeze, of each node in turn; add-shard or finalize-shard\n"
    "                   (default: each)\n"
    "  --nodes N        (default: 3)\n"
    "  --rounds N       How often to run each case (default: 1)\n"
    "  --json           Print policy, fault, node, was_leader and pause_ms for each case\n"
    "\n"
    "Examples:\n"
    "  cutlog bench failover\n"
    "  cutlog bench failover --policy mask --fault freeze --rounds 5 --json\n",
    run};
