"""This process's place among the workers that `TF_CONFIG` describes."""

import tensorflow as tf


def num_workers() -> int:
    jobs = tf.distribute.cluster_resolver.TFConfigClusterResolver().cluster_spec().as_dict()
    return len([*jobs.get("chief", ()), *jobs.get("worker", ())]) or 1


def index() -> int:
    """This worker's number. A chief comes first."""
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    has_chief = "chief" in resolver.cluster_spec().jobs
    return (resolver.task_id or 0) + (has_chief and resolver.task_type != "chief")


def is_chief() -> bool:
    return num_workers() == 1 or index() == 0


def replica_among_several() -> tf.distribute.ReplicaContext | None:
    """The replica that this code runs on, unless it is the only one."""
    replica = tf.distribute.get_replica_context()
    return replica if replica and replica.num_replicas_in_sync > 1 else None
