# One piece of a batch: a fit, and its predictions of `new`.
# With the setting "bootstrap" the rows are drawn and the smoothing is given; with "tuned" it is chosen.
source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "stopwatch.R"))
every_y <- numbers("y")
every_x <- matrix(numbers("x"), length(every_y))
new <- matrix(numbers("new"), ncol = ncol(every_x))
is_tuned <- setting == "tuned"

# locfit's default is exact at a few points, and interpolates between them.
local_fit <- function(x, y) {
  spans <- seq(0.05, 1, 0.05)
  scores <- function() sapply(spans, function(span) gcv(x, y, alpha = span, deg = 1, kern = "gauss")[["gcv"]])
  predict(locfit.raw(x, y, alpha = if (is_tuned) spans[which.min(scores())] else 0.2, deg = 1, kern = "gauss"), new)
}
spline_fit <- function(x, y) {
  fit <- gam(y ~ s(x, bs = "cr"), data = list(x = x[, 1], y = y), sp = if (!is_tuned) 1)
  predict(fit, list(x = new[, 1]))
}

package <- c(lm.fit = "stats", cv.glmnet = "glmnet", gam = "mgcv", locfit = "locfit")[[peer]]
suppressMessages(library(package, character.only = TRUE))
fit <- switch(peer,
  lm.fit = function(x, y) cbind(1, new) %*% .lm.fit(cbind(1, x), y)$coefficients,
  cv.glmnet = function(x, y) predict(cv.glmnet(x, y), new),
  gam = spline_fit,
  locfit = local_fit
)
report(function() {
  rows <- if (is_tuned) TRUE else sample.int(length(every_y), replace = TRUE)
  fit(every_x[rows, , drop = FALSE], every_y[rows])
})
