"""Where tests/cluster/install puts things."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
TOOLS = Path(os.environ.get("CLUSTER_TOOLS", ROOT / "target" / "cluster"))
HADOOP_JARS = TOOLS / "hadoop"
MINIO = TOOLS / "minio" / "bin" / "minio"
OLD_NODE = TOOLS / "old-node"
VENV = ROOT / "target" / "interop" / "venv"
PYTHON = VENV / "bin" / "python"
SPARK_HOME = next(VENV.glob("lib/python*/site-packages/pyspark"))
JAVA = Path(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else Path("java")
