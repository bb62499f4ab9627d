# What the R peers share. Each is run as: Rscript SCRIPT PEER SETTING FOLDER SECONDS, and begins with
# source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "stopwatch.R"))
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
setting <- arguments[2]

numbers <- function(name) {
  path <- file.path(arguments[3], name)
  readBin(path, "double", file.size(path) / 8)
}

report <- function(action) {
  times <- c()
  while (sum(times) < as.numeric(arguments[4])) {
    start <- Sys.time()
    action()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  cat(sprintf('{"seconds": %.9g}\n', sort(times)[ceiling(length(times) / 2)]))
}
