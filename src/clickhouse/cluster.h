// cluster.h: the shards and replicas that system.clusters lists. For any thread.
#pragma once

#include "base/vec.h"
#include "clickhouse/servers.h"

typedef struct {
    uint64_t number, weight;
    bool replicates_itself; // its `internal_replication`: a row is written to one replica, not to each
    Servers *any;
    VEC(Servers *) each;
} Shard;

// Never changes, and lasts as long as the Clusters that gave it.
typedef struct {
    VEC(Shard) shards;
    uint64_t total_weight;
} Cluster;

typedef struct Clusters Clusters;

enum { CODE_UNKNOWN_CLUSTER = 701 };

// A replica is reached as `model` is, but for its host, and for its port if the protocol is native. All is borrowed.
Clusters *clusters_new(const Endpoint *model, const char *component, const Cancel *cancel);
void clusters_free(Clusters *clusters); // takes NULL

// Asks the server if the last answer is half a minute old; should that fail, the answer stands. The name may be a
// {macro}.
const Cluster *clusters_get(Clusters *clusters, Client *client, Str name, Failure *failure);
const Cluster *clusters_recall(Clusters *clusters, Str name); // without asking; NULL if it is not known

const Shard *cluster_place(const Cluster *cluster, uint64_t key);    // as a Distributed table does
const Shard *cluster_shard(const Cluster *cluster, uint64_t number); // NULL if absent
