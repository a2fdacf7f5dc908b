"""Real HDFS, YARN, S3 and Spark servers on loopback, for the tests and the benchmark."""
