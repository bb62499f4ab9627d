source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "stopwatch.R"))
suppressMessages(library(glmnet))
model <- jsonlite::fromJSON(setting)
y <- numbers("y")
x <- matrix(numbers("x"), length(y))
if ("sparse" %in% model$way) x <- as(x, "CsparseMatrix")
options <- list(
  x = quote(x), y = quote(y), lambda = numbers("lambdas"), foldid = numbers("folds"), weights = numbers("weights"),
  penalty.factor = numbers("factors"), family = model$family, alpha = model$alpha
)
options$type.measure <- model$measure
options$lower.limits <- model$lower
options$relax <- model$relax
for (way in intersect(model$way, c("covariance", "naive"))) options$type.gaussian <- way
if ("modified.Newton" %in% model$way) options$type.logistic <- "modified.Newton"
fit <- function() suppressWarnings(do.call(cv.glmnet, options))
# The first call takes up to 0.4 s longer than later ones.
invisible(fit())
report(fit)
