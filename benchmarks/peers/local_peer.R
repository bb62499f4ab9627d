# Time locfit: Rscript local_peer.R locfit KERNEL,DEGREE FOLDER SECONDS
# It searches the spans as gcvplot does. With points `new`, it then fits at those, with standard errors.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(locfit))
numbers <- function(name) {
  path <- file.path(arguments[3], name)
  readBin(path, "double", file.size(path) / 8)
}
setting <- strsplit(arguments[2], ",")[[1]]
kernel <- c(gaussian = "gauss", tricube = "tricube", epanechnikov = "epan")[[setting[1]]]
degree <- as.numeric(setting[2])
x <- numbers("x")
y <- numbers("y")
spans <- numbers("spans")
new <- numbers("new")

times <- c()
while (sum(times) < as.numeric(arguments[4])) {
  start <- Sys.time()
  scores <- sapply(spans, function(span) gcv(x, y, alpha = span, deg = degree, kern = kernel, ev = dat())[["gcv"]])
  best <- which.min(scores)
  if (length(new)) {
    predict(locfit.raw(x, y, alpha = spans[best], deg = degree, kern = kernel, ev = new), where = "fitp", se.fit = TRUE)
  }
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(sprintf(
  '{"seconds": %.9g, "span": %.9g, "gcv": %.12g}\n', sort(times)[ceiling(length(times) / 2)], spans[best], scores[best]
))
