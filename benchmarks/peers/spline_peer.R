# Time mgcv's gam or bam. The setting is the method, or "discrete"; `x`, `z` and `g` are smoothed, linear and factors.
source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "stopwatch.R"))
suppressMessages(library(mgcv))
y <- numbers("y")
w <- numbers("w")
columns <- function(name, rows = length(y), prefix = name) {
  values <- matrix(numbers(name), rows)
  setNames(data.frame(values), sprintf("%s%d", prefix, seq_len(ncol(values))))
}
x <- columns("x")
others <- c(columns("z"), lapply(columns("g"), factor))
new <- if (length(numbers("new"))) columns("new", length(numbers("new")) / ncol(x), "x")
basis <- if (numbers("shrinks")) "cs" else "cr"
formula <- reformulate(c(sprintf('s(%s, bs = "%s", k = %g)', names(x), basis, numbers("k")), names(others)), "y")
data <- data.frame(c(x, others, list(y = y)))
if (!length(w)) w <- NULL

report(function() {
  fit <- if (peer == "gam") {
    gam(formula, data = data, weights = w, method = setting)
  } else {
    bam(formula, data = data, weights = w, discrete = setting == "discrete")
  }
  if (length(new)) predict(fit, new, se.fit = TRUE)
})
