"""This process's place among the workers that `TF_CONFIG` describes."""

import tensorflow as tf


def num_workers() -> int:
    jobs = tf.distribute.cluster_resolver.TFConfigClusterResolver().cluster_spec().as_dict()
    return len([*jobs.get("chief", ()), *jobs.get("worker", ())]) or 1


def is_chief() -> bool:
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    first = "chief" if "chief" in resolver.cluster_spec().jobs else "worker"
    return num_workers() == 1 or (resolver.task_type, resolver.task_id) == (first, 0)


def replica_among_several() -> tf.distribute.ReplicaContext | None:
    """The replica that this code runs on, unless it is the only one."""
    replica = tf.distribute.get_replica_context()
    return replica if replica and replica.num_replicas_in_sync > 1 else None
