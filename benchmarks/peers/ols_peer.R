# Least squares in R, with standard errors, from a design that is built off the clock.
# The setting is what follows the fit: "nothing", "folds", "loo" (by the hat values) or "predict".
source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "stopwatch.R"))
y <- numbers("y")
x <- cbind(1, matrix(numbers("x"), length(y)))
new <- matrix(numbers("new"), ncol = ncol(x) - 1)
folds <- numbers("folds")
roots <- sqrt(numbers("weights"))

report(function() {
  z <- if (length(roots)) x * roots else x
  target <- if (length(roots)) y * roots else y
  fit <- .lm.fit(z, target)
  inverse <- backsolve(fit$qr, diag(ncol(z)), ncol(z))
  errors <- sqrt(rowSums(inverse^2) * sum(fit$residuals^2) / (nrow(z) - ncol(z)))
  if (setting == "loo") mean((fit$residuals / (1 - rowSums((z %*% inverse)^2)))^2)
  if (setting == "predict") {
    rows <- cbind(1, new)
    list(rows %*% fit$coefficients, sqrt(rowSums((rows %*% inverse)^2)))
  }
  for (fold in if (setting == "folds") unique(folds)) {
    out <- folds == fold
    sum((target[out] - z[out, ] %*% .lm.fit(z[!out, ], target[!out])$coefficients)^2)
  }
})
