"""For spark-submit: has the driver plan the tasks of a JSON file, and prints what that took."""

import json
import runpy
import sys
import time

from pyspark import SparkContext

driver, tasks = runpy.run_path(sys.argv[1]), sys.argv[2]
spark = SparkContext()
client, calls = spark._gateway._gateway_client, []
send = client.send_command


def counted(command, *args, **options):
    calls.append(command)
    return send(command, *args, **options)


client.send_command = counted
start = time.monotonic()
planned = driver["map_tasks"](spark, tasks)
count = planned.getNumPartitions()
result = {"seconds": time.monotonic() - start, "calls": len(calls), "tasks": count}
result["hosts"] = spark._jsc.sc().getPreferredLocs(planned._jrdd.rdd(), count - 1).mkString(",")
result["spec"] = spark.runJob(planned, list, [count - 1])[0].decode()
print(json.dumps(result))
