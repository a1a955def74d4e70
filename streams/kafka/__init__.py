"""The way through Kafka: topics, the producer and the Faust worker."""
