"""Processor time here and in R, each after a first call that loads what it needs."""

import subprocess
import time

import numpy as np
from threadpoolctl import threadpool_limits

ENOUGH_SECONDS = 0.5


def cpu_time(function):
    """The mean seconds of a call, and its result."""
    with threadpool_limits(1):
        result, calls, start = function(), 0, time.process_time()
        while (spent := time.process_time() - start) < ENOUGH_SECONDS:
            function()
            calls += 1
    return spent / calls, result


def in_r(expression, table, setup=""):
    """The same for an R expression that gives numbers from the table, which it knows as `d`."""
    script = f"""
    d <- read.csv(file("stdin"))
    {setup}
    work <- function() {expression}
    clock <- function() sum(proc.time()[1:2])
    result <- work(); calls <- 0; start <- clock()
    while ((spent <- clock() - start) < {ENOUGH_SECONDS}) {{ work(); calls <- calls + 1 }}
    cat(format(c(spent / calls, result), digits = 15))
    """
    done = subprocess.run(
        ["env", "OPENBLAS_NUM_THREADS=1", "Rscript", "-e", script],
        input=table.to_csv(index=False),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    seconds, *result = map(float, done.stdout.split())
    return seconds, np.array(result)
