"""A Spark cluster on this machine, with its executors in processes of their own."""

import contextlib
import os
import sys


@contextlib.contextmanager
def local_cluster(folder):
    """Start two executors on loopback, with their files under ``folder``."""
    import pyspark
    from pyspark.sql import SparkSession

    os.environ.update(
        PYSPARK_PYTHON=sys.executable,
        SPARK_HOME=os.path.dirname(pyspark.__file__),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="localhost",
        SPARK_SCALA_VERSION="2.13",
    )
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.local.dir": str(folder),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    session = (
        SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    )
    try:
        yield session
    finally:
        session.stop()
