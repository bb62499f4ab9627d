# Reference values for the local kind: Rscript tests/reference/locfit.R > tests/reference/locfit.json
suppressMessages(library(locfit))
library(jsonlite)

set.seed(11)
simulated <- function(x) {
  n <- length(x)
  data.frame(x = x, y = round(5 * sin(x) + x + rnorm(n), 3), w = round(rexp(n) + 0.1, 2))
}
tables <- list(plain = simulated(round(runif(300, 0, 10), 4)), tied = simulated(round(rnorm(120, 5, 2) * 4) / 4))
new <- c(1.13, 2.71, 4.44, 5, 6.3, 8.05, 9.4)
kernels <- c(gaussian = "gauss", tricube = "tricube", epanechnikov = "epan")

# Only fits evaluated directly are references: by default locfit interpolates between a few points.
reference <- function(table, kernel, degree, span = NULL, bandwidth = NULL, weighted = FALSE) {
  data <- tables[[table]]
  weights <- if (weighted) data$w else rep(1, nrow(data))
  fit_at <- function(alpha, points) {
    locfit.raw(data$x, data$y, weights = weights, alpha = alpha, deg = degree, kern = kernels[[kernel]], ev = points)
  }
  alphas <- if (is.null(span)) list(c(0, bandwidth)) else as.list(span)
  fits <- lapply(alphas, fit_at, dat())
  scores <- sapply(fits, function(fit) -2 * nrow(data) * fit$dp[["lk"]] / (nrow(data) - fit$dp[["df1"]])^2)
  best <- which.min(scores)
  facts <- fits[[best]]$dp
  # At given points locfit takes sigma to be 1.
  predicted <- predict(fit_at(alphas[[best]], new), where = "fitp", se.fit = TRUE)
  model <- list(kind = "local", kernel = kernel, degree = degree, span = span, bandwidth = bandwidth)
  list(
    table = table, weighted = weighted, model = Filter(Negate(is.null), model), search = I(scores),
    summary = list(gcv = scores[best], df1 = facts[["df1"]], df2 = facts[["df2"]], sigma = sqrt(facts[["rv"]])),
    mean = predicted$fit, std_error = predicted$se.fit * sqrt(facts[["rv"]])
  )
}

cases <- list(beyond_all_rows = reference("plain", "tricube", 1, span = 1.7))
for (kernel in names(kernels)) {
  for (degree in 0:2) {
    name <- paste(kernel, degree, sep = "_")
    cases[[paste0(name, "_spans")]] <- reference("plain", kernel, degree, span = c(0.05, 0.1, 0.29, 0.6, 1))
    cases[[paste0(name, "_tied")]] <- reference("tied", kernel, degree, span = c(0.5, 0.3, 0.8), weighted = TRUE)
    cases[[paste0(name, "_bandwidth")]] <- reference("plain", kernel, degree, bandwidth = 1.5, weighted = TRUE)
  }
}

entries <- function(items) {
  texts <- sapply(items, toJSON, auto_unbox = TRUE, digits = I(10), dataframe = "columns")
  paste0('"', names(items), '": ', texts, collapse = ",\n")
}
cat(sprintf(
  '{"locfit": "%s",\n"new": %s,\n"tables": {\n%s\n},\n"cases": {\n%s\n}}\n',
  packageVersion("locfit"), toJSON(new), entries(tables), entries(cases)
))
