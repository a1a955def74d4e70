import pytest

from stallwatch.monitor.errors import UserError
from stallwatch.streams.kafka.access import KafkaAccess


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kafka_user": "me"}, "needs both"),
        ({"kafka_ca": __file__}, "holds no certificate"),
        ({"kafka_cert": __file__}, "must hold a certificate and its key"),
        ({"kafka_key": __file__}, "goes with `kafka_cert`"),
    ],
)
def test_a_setting_that_cannot_work_is_named(settings, cause):
    with pytest.raises(UserError, match=cause):
        KafkaAccess(**settings).kafka_options()
