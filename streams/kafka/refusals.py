"""Why a broker does not let a worker consume, with what to do about it."""

from aiokafka import errors

from stallwatch.monitor.errors import UserError
from stallwatch.streams.kafka.cluster import Cluster


class GroupMaxSizeReachedError(errors.BrokerResponseError):  # type: ignore[misc]
    """An error of Kafka's that aiokafka would call unknown."""

    errno = 81
    message = "GROUP_MAX_SIZE_REACHED"


errors.kafka_errors[GroupMaxSizeReachedError.errno] = GroupMaxSizeReachedError

_CAUSES: dict[type[errors.KafkaError], str] = {
    errors.InvalidSessionTimeoutError: (
        "its session timeout of {cluster.session_timeout:g} seconds is outside the broker's range; set "
        "`kafka_session_timeout` between the broker's group.min.session.timeout.ms and group.max.session.timeout.ms"
    ),
    GroupMaxSizeReachedError: "the group is full; run fewer workers, or raise the broker's group.max.size",
    errors.GroupAuthorizationFailedError: "its user is not authorised for the group; allow it to Read the group",
    errors.TopicAuthorizationFailedError: "its user is not authorised for the topic; allow it to Read the topic",
    errors.InconsistentGroupProtocolError: "another program uses that group; choose another --topic-prefix",
    errors.InvalidGroupIdError: "the group's name is not valid; choose another --topic-prefix",
}


def refusal(error: BaseException, cluster: Cluster) -> UserError | None:
    """The explanation of an error that needs a person. None if the error may pass by itself."""
    for kind, cause in _CAUSES.items():
        # Of some, aiokafka keeps only the name, in the text of a general error.
        if kind.__name__ in repr(error):
            what = f"consume {cluster.events} in the group {cluster.group}"
            why = cause.format(cluster=cluster)
            return UserError(f"Kafka at {cluster.brokers} does not let this worker {what}: {why} ({kind.__name__}).")
    return None
