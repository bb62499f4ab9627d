# Time mgcv: Rscript spline_peer.R gam|bam SETTING FOLDER SECONDS
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(mgcv))
numbers <- function(name) {
  path <- file.path(arguments[3], name)
  readBin(path, "double", file.size(path) / 8)
}
y <- numbers("y")
data <- data.frame(matrix(numbers("x"), length(y)))
new <- setNames(data.frame(matrix(numbers("new"), ncol = ncol(data))), names(data))
formula <- reformulate(sprintf('s(%s, bs = "cr", k = %g)', names(data), numbers("k")), "y")
data$y <- y

run <- function() {
  fit <- if (arguments[1] == "gam") {
    gam(formula, data = data, method = arguments[2])
  } else {
    bam(formula, data = data, discrete = arguments[2] == "discrete")
  }
  if (nrow(new)) predict(fit, new, se.fit = TRUE)
}
times <- c()
while (sum(times) < as.numeric(arguments[4])) {
  start <- Sys.time()
  run()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(sprintf('{"seconds": %.9g}\n', sort(times)[ceiling(length(times) / 2)]))
