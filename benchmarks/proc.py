"""Time a call of pROC, on labels `d$y` and two markers `d$a` and `d$b`."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

R_SCRIPT = """suppressMessages(library(pROC))
options(pROCProgress = list(name = 'none'))
x <- matrix(readBin(commandArgs(TRUE)[1], 'double', 1e7), ncol=3)
d <- list(y=x[,1], a=x[,2], b=x[,3])
r <- function(s, ...) roc(d$y, s, levels=c(0, 1), direction='<', ...)
times <- c()
while (sum(times) < 0.5) {
  start <- Sys.time(); %s; times <- c(times, as.numeric(Sys.time() - start, units='secs'))
}
cat(min(times))"""


def time_proc(call: str, columns: tuple[Any, ...]) -> float:
    if not (shutil.which("Rscript") and call):
        return np.nan
    with TemporaryDirectory() as directory:
        data_path = Path(directory, "data")
        script_path = Path(directory, "time.R")
        np.array(columns, float).tofile(data_path)
        script_path.write_text(R_SCRIPT % call)
        return float(subprocess.check_output(["Rscript", script_path, data_path]))
