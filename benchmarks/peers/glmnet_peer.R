# Time cv.glmnet: Rscript glmnet_peer.R cv.glmnet SETTING FOLDER SECONDS
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(glmnet))
numbers <- function(name) {
  path <- file.path(arguments[3], name)
  readBin(path, "double", file.size(path) / 8)
}
y <- numbers("y")
x <- matrix(numbers("x"), length(y))
folds <- numbers("folds")
lambdas <- numbers("lambdas")

times <- c()
while (sum(times) < as.numeric(arguments[4])) {
  start <- Sys.time()
  fit <- cv.glmnet(x, y, lambda = lambdas, foldid = folds, type.gaussian = arguments[2])
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(sprintf('{"seconds": %.9g, "lambda": %.9g}\n', sort(times)[ceiling(length(times) / 2)], fit$lambda.min))
